{ Waits end at their time limits. }
program sockets_timeouts;

{$mode objfpc}{$H+}

uses
  BaseUnix, Sockets, SocketChecks, SysUtils;

const
  Brief: TTimeVal = (tv_sec: 0; tv_usec: 40000);
var
  Client, Server: LongInt;
  Began: QWord;
  Readable: TFDSet;
  Block: string;
begin
  MakePair(Client, Server);
  fpSetSockOpt(Client, SOL_SOCKET, SO_RCVTIMEO, @Brief, SizeOf(Brief));
  fpSetSockOpt(Client, SOL_SOCKET, SO_SNDTIMEO, @Brief, SizeOf(Brief));
  Began := GetTickCount64;
  Check(Receive(Client, 1) = Failure(ESysEAGAIN), 'a receive times out');
  fpFD_ZERO(Readable);
  fpFD_SET(Client, Readable);
  Check((fpSelect(Client + 1, @Readable, nil, nil, 40) = 0) and (fpFD_ISSET(Client, Readable) = 0), 'select times out');
  Check(GetTickCount64 - Began >= 70, 'both have waited');
  Block := StringOfChar('x', 100000);
  while Send(Client, Block) > 0 do
    ;
  Check(fpGetErrno = ESysEAGAIN, 'a send to a peer that never reads times out');
  fpFD_SET(Client, Readable);
  fpFD_SET(Server, Readable);
  Check((fpSelect(Server + 1, @Readable, nil, nil, nil) = 1) and (fpFD_ISSET(Server, Readable) = 1), 'select');
  CloseAll([Client, Server]);
  CheckError(fpSelect(Server + 1, @Readable, nil, nil, 0), ESysEBADF, 'select on a closed descriptor');
  Check(Polled(Server, POLLIN) = POLLNVAL, 'poll on a closed descriptor');
  WriteLn('finished');
end.
