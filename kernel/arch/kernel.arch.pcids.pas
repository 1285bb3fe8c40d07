{ With process-context identifiers (Intel SDM 3A, 4.10.1), the TLB keeps an address space's entries while another is
  loaded. Each core lends its few identifiers to the spaces that it has loaded last. This touches no hardware. }
unit Kernel.Arch.Pcids;

{$include kernel.inc}

interface

const
  PcidCount = 16;
  { In CR3: what the TLB holds under this identifier is still good. }
  KeepEntries = QWord(1) shl 63;

type
  { A space is known by the physical address of its root table. All zeroes has lent nothing. }
  TPcids = record
  strict private
    FRoots: array[0..PcidCount - 1] of QWord;
    FLastLent: Integer;
  public
    { The value for CR3 that loads the space. }
    function Load(Root: QWord): QWord;
    { Its next load will flush its entries. }
    procedure Forget(Root: QWord);
    procedure ForgetAll;
  end;

implementation

function TPcids.Load(Root: QWord): QWord;
var
  Pcid: Integer;
begin
  for Pcid := 0 to PcidCount - 1 do
    if FRoots[Pcid] = Root then
      Exit(Root or QWord(Pcid) or KeepEntries);
  FLastLent := (FLastLent + 1) mod PcidCount;
  FRoots[FLastLent] := Root;
  Result := Root or QWord(FLastLent);
end;

procedure TPcids.Forget(Root: QWord);
var
  Pcid: Integer;
begin
  for Pcid := 0 to PcidCount - 1 do
    if FRoots[Pcid] = Root then
      FRoots[Pcid] := 0;
end;

procedure TPcids.ForgetAll;
begin
  FillChar(FRoots, SizeOf(FRoots), 0);
end;

end.
