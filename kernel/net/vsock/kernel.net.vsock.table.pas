{ Finds things by the ends of their vsock connection: a hash table whose entries lie inside their owners. }
unit Kernel.Net.Vsock.Table;

{$include kernel.inc}

interface

uses
  Kernel.Net.Addresses, Kernel.Net.Vsock.Wire;

type
  TVsockKey = record
    RemoteCid: TContextId;
    RemotePort, LocalPort: DWord;
    function Hash: DWord;
  end;

  PVsockEntry = ^TVsockEntry;
  TVsockEntry = record
    Next: PVsockEntry;
    Key: TVsockKey;
    Owner: Pointer;
  end;

  { It must not add an entry, nor remove any but its own. }
  TOwnerVisitor = procedure(Owner: Pointer);

  TVsockTable = record
  strict private
    FBuckets: ^PVsockEntry;
    FBucketMask: DWord;
    function LinkTo(const Key: TVsockKey): PPointer;
  public
    { Takes a share of memory that suits one of so many tables. False if there is none. }
    function Init(TableCount: Integer): Boolean;
    { The entry's owner, or nil. }
    function Find(const Key: TVsockKey): Pointer;
    { The key must be new. }
    procedure Add(var Entry: TVsockEntry);
    procedure Remove(var Entry: TVsockEntry);
    procedure VisitAll(Visit: TOwnerVisitor);
    { Forgets all entries without touching them. }
    procedure Clear;
  end;

function IncomingKey(const Header: TVsockHeader): TVsockKey;
function OutgoingKey(const Header: TVsockHeader): TVsockKey;

implementation

uses
  Kernel.Mem.Pages;

function IncomingKey(const Header: TVsockHeader): TVsockKey;
begin
  Result.RemoteCid := Header.SourceCid;
  Result.RemotePort := Header.SourcePort;
  Result.LocalPort := Header.TargetPort;
end;

function OutgoingKey(const Header: TVsockHeader): TVsockKey;
begin
  Result.RemoteCid := Header.TargetCid;
  Result.RemotePort := Header.TargetPort;
  Result.LocalPort := Header.SourcePort;
end;

{ No secret is mixed in: the peer is the hypervisor, which has easier ways to slow its guest. }
{$push}{$overflowchecks off}{$rangechecks off}
function TVsockKey.Hash: DWord;
const
  GoldenRatio = QWord($9E3779B97F4A7C15);
begin
  Result := ((QWord(RemoteCid) * GoldenRatio + RemotePort) * GoldenRatio + LocalPort) * GoldenRatio shr 32;
end;
{$pop}

function TVsockTable.Init(TableCount: Integer): Boolean;
const
  BucketsPerPage = 512;
  { A page of buckets for each 8 MiB, and no more than 65,536 buckets. }
  PagesServed = 2048;
  MaxPages = 128;
var
  Pages: SizeInt;
begin
  Pages := 1;
  while (Pages < MaxPages) and (2 * Pages * PagesServed * TableCount <= PageTotal) do
    Pages := 2 * Pages;
  FBuckets := AllocateContiguous(Pages);
  FBucketMask := Pages * BucketsPerPage - 1;
  Result := FBuckets <> nil;
end;

{ The pointer to the entry with this key, or the nil that ends its chain. }
function TVsockTable.LinkTo(const Key: TVsockKey): PPointer;
var
  Entry: PVsockEntry;
begin
  Result := @FBuckets[Key.Hash and FBucketMask];
  repeat
    Entry := Result^;
    if (Entry = nil) or ((Entry^.Key.RemotePort = Key.RemotePort) and (Entry^.Key.LocalPort = Key.LocalPort)
      and (Entry^.Key.RemoteCid = Key.RemoteCid)) then
      Exit;
    Result := @Entry^.Next;
  until False;
end;

function TVsockTable.Find(const Key: TVsockKey): Pointer;
begin
  Result := LinkTo(Key)^;
  if Result <> nil then
    Result := PVsockEntry(Result)^.Owner;
end;

procedure TVsockTable.Add(var Entry: TVsockEntry);
begin
  Entry.Next := nil;
  LinkTo(Entry.Key)^ := @Entry;
end;

procedure TVsockTable.Remove(var Entry: TVsockEntry);
begin
  LinkTo(Entry.Key)^ := Entry.Next;
end;

procedure TVsockTable.VisitAll(Visit: TOwnerVisitor);
var
  Bucket: DWord;
  Entry, Next: PVsockEntry;
begin
  for Bucket := 0 to FBucketMask do
  begin
    Entry := FBuckets[Bucket];
    while Entry <> nil do
    begin
      Next := Entry^.Next;
      Visit(Entry^.Owner);
      Entry := Next;
    end;
  end;
end;

procedure TVsockTable.Clear;
begin
  FillChar(FBuckets^, (FBucketMask + 1) * SizeOf(PVsockEntry), 0);
end;

end.
