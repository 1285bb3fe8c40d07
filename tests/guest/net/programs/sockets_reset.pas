{ A reset is reported once. }
program sockets_reset;

{$mode objfpc}{$H+}

uses
  BaseUnix, Sockets, SocketChecks;

const
  AtOnce: TLinger = (l_onoff: 1; l_linger: 0);
var
  Client, Server: LongInt;
begin
  MakePair(Client, Server);
  Check(fpSetSockOpt(Server, SOL_SOCKET, SO_LINGER, @AtOnce, SizeOf(AtOnce)) = 0, 'SO_LINGER');
  CloseAll([Server]);
  Check(Polled(Client, 0) = POLLERR or POLLHUP, 'a reset is polled unasked');
  Check(Receive(Client, 9) = Failure(ESysECONNRESET), 'a reset is reported');
  Check(Receive(Client, 9) = '', 'and only once');
  CheckError(Send(Client, 'x'), ESysEPIPE, 'send after a reset');
  CloseAll([Client]);
  WriteLn('finished');
end.
