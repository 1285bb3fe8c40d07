{ A program starts before DHCP has answered. Whatever needs the machine's address waits for it here. }
unit Kernel.Sockets.Routes;

{$include kernel.inc}

interface

uses
  Kernel.Net.Addresses;

procedure WaitForAddress;
{ Does not wait for a peer that is reached without the network interface. }
procedure WaitForRoute(const Peer: TEndpoint);

implementation

uses
  Kernel.Net.Configuration, Kernel.Time;

const
  { Counted from boot, so a network without a DHCP server costs this time only once. }
  DhcpPatience = 10 * Second;

procedure WaitForAddress;
begin
  WaitForNetSettings(DhcpPatience);
end;

procedure WaitForRoute(const Peer: TEndpoint);
begin
  if (Peer.Family = Ipv4Family) and not IsLoopback(Peer.Address) then
    WaitForAddress;
end;

end.
