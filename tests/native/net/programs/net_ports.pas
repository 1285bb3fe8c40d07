{ Every ephemeral port is in range and names its core, and the search finds the last free one from any start. }
program Net_Ports;

{$include anoa.inc}

uses
  Kernel.Net.Addresses, Kernel.Net.EphemeralPorts;

procedure Examine(Family: TAddressFamily; Core, CoreCount: Integer);
var
  Port: DWord;

  function Always(Candidate: DWord): Boolean;
  begin
    Result := True;
  end;

  function OnlyThatOne(Candidate: DWord): Boolean;
  begin
    Assert((Candidate >= FirstEphemeralPort[Family]) and (Candidate <= LastEphemeralPort[Family]));
    Assert(CoreOfEphemeralPort(Candidate, CoreCount) = Core);
    Result := Candidate = Port;
  end;

var
  Start: DWord;
begin
  Start := Random($100000000);
  Port := ChooseEphemeralPort(Family, Start, @Always, Core, CoreCount);
  Assert(ChooseEphemeralPort(Family, Start, @OnlyThatOne, Core, CoreCount) = Port);
  { vsock has too many ports to try them all. }
  if Family = IpFamily then
  begin
    Assert(ChooseEphemeralPort(Family, Random($100000000), @OnlyThatOne, Core, CoreCount) = Port);
    Port := 0;
    Assert(ChooseEphemeralPort(Family, Start, @OnlyThatOne, Core, CoreCount) = 0);
  end;
end;

var
  Family: TAddressFamily;
  Core, CoreCount: Integer;
begin
  RandSeed := 1;
  for Family in TAddressFamily do
    for CoreCount := 1 to 64 do
      for Core := 0 to CoreCount - 1 do
        Examine(Family, Core, CoreCount);
  WriteLn('finished');
end.
