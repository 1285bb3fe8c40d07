{ Bytes pass in both directions, and each direction ends by itself. }
program sockets_transfers;

{$mode objfpc}{$H+}

uses
  BaseUnix, Sockets, SocketChecks, Termio;

var
  Client, Server, Count: LongInt;
begin
  MakePair(Client, Server);
  Check(Receive(Server, 9, MSG_DONTWAIT) = Failure(ESysEAGAIN), 'nothing to read');
  Check(Polled(Server, POLLIN or POLLOUT, 0) = POLLOUT, 'a new connection is only writable');
  Check(Send(Client, 'hello') = 5, 'send');
  Check(Receive(Server, 3, MSG_PEEK) = 'hel', 'peek');
  Check((fpIoctl(Server, FIONREAD, @Count) = 0) and (Count = 5), 'FIONREAD');
  Check(Receive(Server, 9) = 'hello', 'receive');
  Check((fpWrite(Client, PChar('bye'), 3) = 3) and (fpShutdown(Client, SHUT_WR) = 0), 'write and half close');
  CheckError(Send(Client, 'more'), ESysEPIPE, 'send after shutdown');
  Check(Receive(Server, 9, MSG_WAITALL) = 'bye', 'the end cuts MSG_WAITALL short');
  Check((Polled(Server, POLLIN) = POLLIN) and (Receive(Server, 9) = ''), 'the end is readable');
  Check((Send(Server, 'reply') = 5) and (Receive(Client, 9) = 'reply'), 'the other direction stays open');
  CloseAll([Server]);
  Check(Polled(Client, POLLIN) = POLLIN or POLLHUP, 'both directions have ended');
  CloseAll([Client]);
  WriteLn('finished');
end.
