{ Where a core's received datagrams wait: one mailbox for each UDP port in use. }
unit Kernel.Net.Udp.Mailboxes;

{$include kernel.inc}

interface

uses
  Kernel.Base.Readiness, Kernel.Net.Addresses, Kernel.Net.Buffer.Packets;

const
  MaxDatagramSize = 65507;
  { A mailbox drops what would take it beyond this many pages. }
  MaxMailboxPages = 256;

type
  PMailbox = ^TMailbox;
  TMailbox = record
  private
    FDatagrams: TPacketList;
    FPages: SizeInt;
    FNext: PMailbox;
  public
    { They hear of each datagram and each error. }
    Watchers: TWatchList;
    { The address may be AnyAddress. }
    Local: TEndpoint;
    { Unless its port is 0, only this peer is heard, and ICMP errors about it are kept in Error. }
    Peer: TEndpoint;
    { The user clears it. }
    Error: TNetError;
    { The oldest datagram, or nil. Read it with TotalLength and CopyOut; it stays until DropFirst. }
    function Peek(out Sender: TEndpoint): PPacket;
    procedure DropFirst;
    { For the stack: takes the datagram over, and says whether it was kept. }
    function Deliver(Datagram: PPacket; const Sender: TEndpoint): Boolean;
    procedure Report(Reason: TNetError);
    property Waiting: SizeInt read FDatagrams.Count;
  end;

  { All zeroes is an empty table. }
  PMailboxTable = ^TMailboxTable;
  TMailboxTable = record
  private
    FFirst: PMailbox;
  public
    procedure Add(Mailbox: PMailbox);
    { Also frees the waiting datagrams. }
    procedure Remove(Mailbox: PMailbox);
    function Find(const Local, Remote: TEndpoint): PMailbox;
  end;

implementation

uses
  Kernel.Mem.Pages;

function TMailbox.Peek(out Sender: TEndpoint): PPacket;
begin
  Result := FDatagrams.First;
  if Result = nil then
    Sender := IpEndpoint(AnyAddress, 0)
  else
    Sender := IpEndpoint(Result^.Tag shr 16, Result^.Tag and $FFFF);
end;

procedure TMailbox.DropFirst;
begin
  Dec(FPages, FDatagrams.First^.PageCount);
  FreePacket(FDatagrams.Take);
end;

function TMailbox.Deliver(Datagram: PPacket; const Sender: TEndpoint): Boolean;
begin
  Result := (FPages = 0) or ((FPages + Datagram^.PageCount <= MaxMailboxPages) and not MemoryIsShort);
  if not Result then
  begin
    FreePacket(Datagram);
    Exit;
  end;
  Inc(FPages, Datagram^.PageCount);
  Datagram^.Tag := PtrUInt(Sender.Address) shl 16 or Sender.Port;
  FDatagrams.Add(Datagram);
  Watchers.Notify;
end;

procedure TMailbox.Report(Reason: TNetError);
begin
  if Peer.Port = 0 then
    Exit;
  Error := Reason;
  Watchers.Notify;
end;

procedure TMailboxTable.Add(Mailbox: PMailbox);
begin
  Mailbox^.FNext := FFirst;
  FFirst := Mailbox;
end;

procedure TMailboxTable.Remove(Mailbox: PMailbox);
var
  Link: ^PMailbox;
begin
  Link := @FFirst;
  while Link^ <> Mailbox do
    Link := @Link^^.FNext;
  Link^ := Mailbox^.FNext;
  Mailbox^.FDatagrams.Clear;
end;

function TMailboxTable.Find(const Local, Remote: TEndpoint): PMailbox;
begin
  Result := FFirst;
  while (Result <> nil) and (Result^.Local.Port <> Local.Port) do
    Result := Result^.FNext;
  if Result = nil then
    Exit;
  if (Result^.Local.Address <> AnyAddress) and (Result^.Local.Address <> Local.Address) then
    Exit(nil);
  if (Result^.Peer.Port <> 0) and ((Result^.Peer.Port <> Remote.Port) or (Result^.Peer.Address <> Remote.Address)) then
    Exit(nil);
end;

end.
