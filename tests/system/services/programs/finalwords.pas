{ Shows that, and when, units are finalized. }
unit FinalWords;

{$mode objfpc}

interface

implementation

finalization
  WriteLn('finalized');
end.
