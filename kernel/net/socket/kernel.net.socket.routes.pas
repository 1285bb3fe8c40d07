{ A program starts before DHCP has answered. Whatever needs the machine's address waits for it here. }
unit Kernel.Net.Socket.Routes;

{$include kernel.inc}

interface

uses
  Kernel.Net.Addresses;

procedure WaitForAddress;
{ Does not wait for a peer that is reached without the network interface. }
procedure WaitForRoute(const Peer: TEndpoint);

implementation

uses
  Kernel.Base.Time, Kernel.Net.Link.InterfaceState;

const
  { Counted from boot, so a network without a DHCP server costs this time only once. }
  DhcpTimeout = 10 * Second;

procedure WaitForAddress;
begin
  WaitForAddresses(DhcpTimeout);
end;

procedure WaitForRoute(const Peer: TEndpoint);
begin
  if (Peer.Family = IpFamily) and not IsLoopback(Peer.Address) then
    WaitForAddress;
end;

end.
