{ Offers outgoing TCP connections. It is apart from Kernel.Net.PerCore.Init so that a mere server does not carry them. }
unit Kernel.Net.PerCore.Connect;

{%link-when symbol ^KERNEL\.NET\.TRANSPORTS_\$\$_CONNECTSTREAM\$}
{$include kernel.inc}

interface

implementation

uses
  Kernel.Net.Addresses, Kernel.Net.PerCore.Init, Kernel.Net.Streams, Kernel.Net.Tcp, Kernel.Net.Transports;

function Connect(const Remote: TEndpoint; LocalPort: Word; out Stream: PStream): TNetError;
begin
  Result := ConnectTcp(OwnStack^.Tcp, Remote, LocalPort, Stream);
end;

initialization
  RegisterConnector(Ipv4Family, @Connect);
end.
