{ Answers each datagram at port 53 with the version that its environment names. }
program VersionedUdp;

uses
  Sockets, SysUtils;

var
  Handle: TSocket;
  Address: TInetSockAddr;
  Size: TSockLen = SizeOf(Address);
  Version: string;
  Letter: Char;
begin
  Version := GetEnvironmentVariable('VERSION');
  Handle := FpSocket(AF_INET, SOCK_DGRAM, 0);
  Address.sin_family := AF_INET;
  Address.sin_port := htons(53);
  FpBind(Handle, @Address, Size);
  while FpRecvFrom(Handle, @Letter, 1, 0, @Address, @Size) = 1 do
    FpSendTo(Handle, PChar(Version), Length(Version), 0, @Address, Size);
end.
