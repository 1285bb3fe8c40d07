{ Keeps what the driver tells the protocol. }
unit Kernel.Net.Vsock;

{$include kernel.inc}
{$warn 5024 off}

interface

uses
  Kernel.Net.Addresses, Kernel.Net.Link.Devices;

const
  VsockDeviceCore = 0;

var
  VsockQueue: PNetQueue;
  VsockCid: TContextId;
  VsockResets: Integer;

procedure StartVsock(Queue: PNetQueue; Cid: TContextId);
procedure ResetVsock(Cid: TContextId);

implementation

procedure StartVsock(Queue: PNetQueue; Cid: TContextId);
begin
  VsockQueue := Queue;
  VsockCid := Cid;
end;

procedure ResetVsock(Cid: TContextId);
begin
  VsockCid := Cid;
  Inc(VsockResets);
end;

end.
