{ A bad buffer gives EFAULT, and no datagram is sent or lost by it. }
program sockets_bad_datagrams;

{$mode objfpc}{$H+}

uses
  BaseUnix, Sockets, SocketChecks;

var
  Client, Server: LongInt;

procedure SendBadly(Socket: LongInt);
const
  Sizes: array[0..2] of LongInt = (10, 5000, 60000);
var
  Size: LongInt;
begin
  CheckError(fpSend(Socket, nil, 1, 0), ESysEFAULT, 'no buffer');
  for Size in Sizes do
    CheckError(fpSend(Socket, BeforeGap(Size), Size + 1, 0), ESysEFAULT, 'a count beyond the buffer');
  Check((Send(Socket, 'first') = 5) and (Receive(Server, 9) = 'first'), 'nothing else was sent');
end;

procedure ReceiveBadly(Socket: LongInt);
begin
  Check(Send(Client, StringOfChar('x', 9000)) = 9000, 'send');
  CheckError(fpRecv(Socket, BeforeGap(8999), 9000, MSG_PEEK), ESysEFAULT, 'a peek beyond the buffer');
  if OnAnoa then
  begin
    CheckError(fpRecv(Socket, nil, 9000, 0), ESysEFAULT, 'no buffer');
    CheckError(fpRecv(Socket, BeforeGap(8999), 9000, 0), ESysEFAULT, 'a count beyond the buffer');
  end;
  Check(fpRecv(Socket, BeforeGap(9000), 70000, MSG_DONTWAIT) = 9000, 'it is kept, and needs only what it fills');
end;

begin
  Server := Bound(SOCK_DGRAM);
  Client := Bound(SOCK_DGRAM);
  Check(ConnectTo(Client, AddressOf(Server)) = 0, 'connect');
  FromEachCore(@SendBadly, Client);
  FromEachCore(@ReceiveBadly, Server);
  CloseAll([Client, Server]);
  WriteLn('finished');
end.
