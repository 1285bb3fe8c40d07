{ The lending of PCIDs, against a TLB that keeps all that the processor's manual allows it to. }
program TaggedTlb;

uses
  Kernel.Arch.Pcids;

const
  SpaceCount = PcidCount + 4;

var
  Pcids: TPcids;
  { Each change gives a space's tables a number that none has had. }
  Tables: array[1..SpaceCount] of Integer;
  { The tables that each identifier's entries came from; 0 if it has none. }
  Tlb: array[0..4095] of Integer;
  Changes, Loaded, LoadedPcid, Kept, Round, Space: Integer;

procedure Change(Space: Integer);
begin
  Inc(Changes);
  Tables[Space] := Changes;
end;

procedure Load(Space: Integer);
var
  Register: QWord;
begin
  Register := Pcids.Load(Space * 4096);
  Loaded := (Register and not KeepEntries) div 4096;
  LoadedPcid := Register mod 4096;
  Assert(Loaded = Space);
  if Register and KeepEntries = 0 then
    Tlb[LoadedPcid] := 0
  else
    Inc(Kept);
end;

procedure Touch;
begin
  if Tlb[LoadedPcid] = 0 then
    Tlb[LoadedPcid] := Tables[Loaded];
  Assert(Tlb[LoadedPcid] = Tables[Loaded], 'no stale entry is used, and none of another space');
end;

procedure ShootDown;
var
  Space: Integer;
begin
  for Space := 1 to SpaceCount do
    Change(Space);
  Pcids.ForgetAll;
  Tlb[LoadedPcid] := 0;
end;

begin
  RandSeed := 1;
  Loaded := 1;
  ShootDown;
  for Round := 1 to 200000 do
  begin
    Touch;
    Space := 1 + Random(SpaceCount);
    if Random(100) = 0 then
      ShootDown
    else if Random(10) > 0 then
      Load(Space)
    else
    begin
      Change(Space);
      if Space = Loaded then
        Tlb[LoadedPcid] := 0
      else
        Pcids.Forget(Space * 4096);
    end;
  end;
  Assert(Kept > Round div 3, 'many loads keep their entries');
  WriteLn('finished');
end.
