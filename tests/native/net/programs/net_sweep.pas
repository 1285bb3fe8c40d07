{ Every byte arrives, in order, and nothing leaks, whatever the link does. Arguments: first seed, count. }
program Net_Sweep;

{$include anoa.inc}

uses
  SysUtils, Net_Simulation;

var
  Seed: Integer;
  Simulation: TSimulation;
  Frames: Int64 = 0;
begin
  for Seed := StrToInt(ParamStr(1)) to StrToInt(ParamStr(1)) + StrToInt(ParamStr(2)) - 1 do
  begin
    Simulation := TSimulation.Create(Seed);
    Simulation.Run;
    Inc(Frames, Simulation.Frames);
    Simulation.Free;
  end;
  WriteLn(Frames, ' frames');
  WriteLn('finished');
end.
