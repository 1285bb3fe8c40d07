{ The hardware addresses of an interface's neighbours, and when to ask for them (RFC 1122, 2.3.2). }
unit Kernel.Net.Link.Neighbours;

{$include kernel.inc}

interface

uses
  Kernel.Base.Time, Kernel.Net.Addresses;

const
  NeighbourLifetime = 60 * Second;
  ArpInterval = 500 * Millisecond;
  { A neighbour that ignores so many requests is unreachable. }
  ArpTries = 6;

type
  PNeighbour = ^TNeighbour;
  TNeighbour = record
    Address: TIpAddress;
    Mac: TMacAddress;
    Known: Boolean;
    Unanswered: Byte;
    { Until then the entry is used without asking. }
    AskAt: TInstant;
    { Counts one more request; false if the neighbour has been given up. An old address stays in use while it is being
      confirmed. }
    function Ask(Now: TInstant): Boolean;
    procedure Confirm(const NewMac: TMacAddress; Now: TInstant);
  end;

  TNeighbourTable = record
  private
    FEntries: PNeighbour;
    FMask: SizeInt;
  public
    { The count is a power of two. False if there is no memory. }
    function Init(EntryCount: SizeInt): Boolean;
    { Nil if there is no entry, unless Create is set. }
    function Lookup(Address: TIpAddress; Create: Boolean): PNeighbour;
    { Has every neighbour confirmed at its next use. }
    procedure MarkStale;
  end;

implementation

uses
  Kernel.Net.Limits;

const
  Ways = 4;

function TNeighbour.Ask(Now: TInstant): Boolean;
begin
  if (Unanswered = ArpTries) and Known then
  begin
    Known := False;
    Unanswered := 0;
  end;
  Result := Unanswered < ArpTries;
  if Result then
  begin
    Inc(Unanswered);
    AskAt := Now + ArpInterval;
  end;
end;

procedure TNeighbour.Confirm(const NewMac: TMacAddress; Now: TInstant);
begin
  Mac := NewMac;
  Known := True;
  Unanswered := 0;
  AskAt := Now + NeighbourLifetime;
end;

function TNeighbourTable.Init(EntryCount: SizeInt): Boolean;
begin
  FEntries := AllocateTable(EntryCount * SizeOf(TNeighbour));
  FMask := EntryCount - 1;
  Result := FEntries <> nil;
end;

{ A new entry replaces the one of its set that was confirmed longest ago. }
function TNeighbourTable.Lookup(Address: TIpAddress; Create: Boolean): PNeighbour;
var
  Entry: PNeighbour;
  Way: Integer;
begin
  Entry := FEntries + (SizeInt(HashOf(Address)) * Ways) and FMask;
  Result := Entry;
  for Way := 1 to Ways do
  begin
    if Entry^.Address = Address then
      Exit(Entry);
    if Entry^.AskAt < Result^.AskAt then
      Result := Entry;
    Inc(Entry);
  end;
  if not Create then
    Exit(nil);
  Result^ := Default(TNeighbour);
  Result^.Address := Address;
end;

{ The time is the earliest but that of a free entry, which must give way first. }
procedure TNeighbourTable.MarkStale;
var
  Index: SizeInt;
begin
  for Index := 0 to FMask do
    if FEntries[Index].AskAt > 0 then
    begin
      FEntries[Index].AskAt := 1;
      FEntries[Index].Unanswered := 0;
    end;
end;

end.
