{ An older name, for the event layer. }
unit Kernel.Net.Socket.Routes;

{$include kernel.inc}

interface

uses
  Kernel.Net.Addresses;

procedure WaitForRoute(const Peer: TEndpoint);

implementation

uses
  Kernel.Net.PerCore.Interfaces;

procedure WaitForRoute(const Peer: TEndpoint);
begin
  Kernel.Net.PerCore.Interfaces.WaitForRoute(Peer);
end;

end.
