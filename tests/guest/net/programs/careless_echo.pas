{ Echoes on port 80 in threads, so from any core. Each call is first made with a buffer that ends too soon. }
program careless_echo;

{$mode objfpc}{$H+}

uses
  SocketChecks, BaseUnix, Sockets;

procedure Echo(Socket: LongInt);
var
  Text: string;
begin
  repeat
    Text := Receive(Socket, 50000, MSG_PEEK);
    if Text = '' then
      Break;
    CheckError(fpRecv(Socket, BeforeGap(Length(Text) - 1), Length(Text), 0), ESysEFAULT, 'recv');
    Text := Receive(Socket, Length(Text));
    CheckError(fpSend(Socket, BeforeGap(Length(Text)), Length(Text) + 1, 0), ESysEFAULT, 'send');
  until Send(Socket, Text) < Length(Text);
  CloseAll([Socket]);
end;

var
  Listener: LongInt;
  Address: TInetSockAddr;
  Size: TSockLen = SizeOf(Address);
begin
  Address := Default(TInetSockAddr);
  Address.sin_family := AF_INET;
  Address.sin_port := htons(80);
  Listener := fpSocket(AF_INET, SOCK_STREAM, 0);
  Check((fpBind(Listener, @Address, Size) = 0) and (fpListen(Listener, 4) = 0), 'listen');
  while Polled(Listener, POLLIN, -1) = POLLIN do
  begin
    CheckError(fpAccept(Listener, BeforeGap(Size - 1), @Size), ESysEFAULT, 'accept');
    Join(Start(@Echo, fpAccept(Listener, @Address, @Size)));
  end;
end.
