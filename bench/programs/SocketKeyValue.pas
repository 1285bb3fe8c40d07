{ The store of examples/UdpKeyValue on a UDP socket, for the Linux guest. }
program SocketKeyValue;

{$unitpath ../../examples/UdpKeyValue}

uses
  Sockets, KeyValueStore;

var
  Server: LongInt;
  Address: TInetSockAddr;
  AddressSize: TSockLen;
  Message: array[0..MaxMessage - 1] of Char;
  Size: SizeInt;
begin
  Server := FpSocket(AF_INET, SOCK_DGRAM, 0);
  Address := Default(TInetSockAddr);
  Address.sin_family := AF_INET;
  Address.sin_port := NtoBE(Word(StorePort));
  if FpBind(Server, @Address, SizeOf(Address)) <> 0 then
    Halt(1);
  repeat
    AddressSize := SizeOf(Address);
    Size := FpRecvFrom(Server, @Message, SizeOf(Message), 0, @Address, @AddressSize);
    if Size >= 0 then
      FpSendTo(Server, @Message, Answer(@Message[0], Size), 0, @Address, AddressSize);
  until False;
end.
