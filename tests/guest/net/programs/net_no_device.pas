{ Without a device, nothing but loopback can be reached. }
program Net_No_Device;

{$include anoa.inc}

uses
  GuestChecks, Kernel.Base.Errno, Kernel.Net.Addresses, Kernel.Net.Ports, Kernel.Net.Streams, Kernel.Net.Transports,
  Kernel.Net.Udp.Datagrams, Kernel.Net.Udp.Mailboxes;

procedure NothingLeavesWithoutADevice;
var
  Port: Word = 0;
  Mailbox: PMailbox;
  Stream: PStream;
  Elsewhere: TIpAddress;
begin
  ParseIpAddress('10.0.0.1', Elsewhere);
  DatagramPorts.Reserve(Port, CoreMask(0));
  Mailbox := OpenMailbox(AnyAddress, Port);
  Check(SendDatagram(Mailbox, IpEndpoint(BroadcastAddress, 9), @Port, 2) = -ENETUNREACH, 'no broadcast');
  Check(ConnectStream(IpEndpoint(Elsewhere, 9), 0, Stream) = -ENETUNREACH, 'no route');
  CloseMailbox(Mailbox);
end;

begin
  RunWithoutLeaks([@NothingLeavesWithoutADevice]);
end.
