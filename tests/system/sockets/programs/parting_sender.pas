{ Sends to its first client and ends at once, without closing the socket. }
program PartingSender;

uses
  Sockets;

var
  Listener: LongInt;
  Address: TInetSockAddr;
  Text: string;

begin
  Address := Default(TInetSockAddr);
  Address.sin_family := AF_INET;
  Address.sin_port := htons(80);
  Listener := fpSocket(AF_INET, SOCK_STREAM, 0);
  fpBind(Listener, @Address, SizeOf(Address));
  fpListen(Listener, 1);
  Text := StringOfChar('x', 250000);
  WriteLn('sent ', fpSend(fpAccept(Listener, nil, nil), PChar(Text), Length(Text), 0));
end.
