{ Where a core's received datagrams wait: one mailbox for each UDP port in use. }
unit Kernel.Net.Udp.Mailboxes;

{$include kernel.inc}

interface

uses
  Kernel.Base.Errno, Kernel.Base.Lists, Kernel.Base.Readiness, Kernel.Net.Addresses, Kernel.Net.Buffer.Packets;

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
  public
    Next: PMailbox;
    { They hear of each datagram and each error. }
    Watchers: TWatchList;
    { The address may be AnyAddress. }
    Local: TEndpoint;
    { Unless its port is 0, only this peer is heard, and ICMP errors about it are kept in Error. }
    Peer: TEndpoint;
    { Those about any peer are kept. }
    KeepsAllErrors: Boolean;
    { The user clears it. }
    Error: TResult;
    { The oldest datagram, or nil. Read it with TotalLength and CopyOut; it stays until DropFirst. }
    function Peek(out Sender: TEndpoint): PPacket;
    procedure DropFirst;
    procedure DropAll;
    { For the stack: takes the datagram over, and says whether it was kept. The sender is noted where its headers
      were. }
    function Deliver(Datagram: PPacket; const Sender: TEndpoint): Boolean;
    procedure Report(Reason: TResult);
    property Waiting: SizeInt read FDatagrams.Count;
  end;

  PMailboxTable = ^TMailboxTable;
  TMailboxTable = object(specialize TLinkedList<TMailbox>)
    function Find(const Local, Remote: TEndpoint): PMailbox;
  end;

implementation

uses
  Kernel.Mem.Pressure;

function TMailbox.Peek(out Sender: TEndpoint): PPacket;
begin
  Result := FDatagrams.First;
  if Result = nil then
    Sender := IpEndpoint(AnyAddress, 0)
  else
    Sender := TEndpoint(Result^.ControlBlock^);
end;

procedure TMailbox.DropFirst;
begin
  Dec(FPages, FDatagrams.First^.PageCount);
  FreePacket(FDatagrams.Take);
end;

procedure TMailbox.DropAll;
begin
  FDatagrams.Clear;
  FPages := 0;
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
  TEndpoint(Datagram^.ControlBlock^) := Sender;
  FDatagrams.Add(Datagram);
  Watchers.Notify;
end;

procedure TMailbox.Report(Reason: TResult);
begin
  if (Peer.Port = 0) and not KeepsAllErrors then
    Exit;
  Error := Reason;
  Watchers.Notify;
end;

function TMailboxTable.Find(const Local, Remote: TEndpoint): PMailbox;
begin
  Result := First;
  while (Result <> nil) and (Result^.Local.Port <> Local.Port) do
    Result := Result^.Next;
  if Result = nil then
    Exit;
  if (Result^.Local.Address <> AnyAddress) and (Result^.Local.Address <> Local.Address) then
    Exit(nil);
  if (Result^.Peer.Port <> 0) and ((Result^.Peer.Port <> Remote.Port) or (Result^.Peer.Address <> Remote.Address)) then
    Exit(nil);
end;

end.
