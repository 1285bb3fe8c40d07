{ An anonymous mapping comes and goes. }
program AnonymousMapping;

uses
  BaseUnix, GuestChecks;

procedure MapAndUnmap;
var
  Mapping: PByte;
begin
  Mapping := FpMmap(nil, 10000, PROT_READ or PROT_WRITE, MAP_PRIVATE or MAP_ANONYMOUS, -1, 0);
  Check((PtrUInt(Mapping) mod 4096 = 0) and (Mapping[9999] = 0), 'a mapping is aligned and zeroed');
  CheckEqual(FpMunmap(Mapping, 10000), 0, 'and can be given back');
end;

begin
  RunWithoutLeaks([@MapAndUnmap]);
end.
