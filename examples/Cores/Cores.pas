{ Counts primes on every core. Try it with: builder.py -r -c 4 Cores }
program Cores;

{$modeswitch nestedprocvars}

uses
  Anoa.Cores;

const
  Limit = 200000;
  BatchSize = 1000;

var
  { Globals are shared by all cores. A channel is made for that. }
  Batches: specialize TChannel<Integer>;
  { Each core has its own count, so counting needs no lock. }
  Primes: specialize TPerCore<Integer>;

function IsPrime(Number: Integer): Boolean;
var
  Divisor: Integer = 2;
begin
  while (Divisor * Divisor <= Number) and (Number mod Divisor <> 0) do
    Inc(Divisor);
  Result := (Number > 1) and (Divisor * Divisor > Number);
end;

procedure CountPrimes(Unused: Pointer);
var
  First, Number: Integer;
begin
  while Batches.Receive(First) do
  begin
    for Number := First to First + BatchSize - 1 do
      if IsPrime(Number) then
        Inc(Primes.Local^);
    { Nothing else runs on this core until its thread yields or waits. }
    Yield;
  end;
end;

function CollectCounts: Integer;
var
  Total: Integer = 0;
  Core: Integer;

  { It runs on each core in turn, while the caller waits, so it may use the caller's variables. }
  procedure Report;
  begin
    WriteLn('core ', CurrentCore, ' found ', Primes.Local^);
    Inc(Total, Primes.Local^);
  end;

begin
  for Core := 0 to CoreCount - 1 do
    CallOn(Core, @Report);
  Result := Total;
end;

var
  Workers: array of TTask = nil;
  Index, Total: Integer;
begin
  Batches := specialize TChannel<Integer>.Create(16);
  SetLength(Workers, CoreCount);
  for Index := 0 to CoreCount - 1 do
    Workers[Index] := Spawn(Index, @CountPrimes);

  for Index := 0 to Limit div BatchSize - 1 do
    Batches.Send(Index * BatchSize);
  Batches.Close;
  for Index := 0 to CoreCount - 1 do
    Workers[Index].Join;

  Total := CollectCounts;
  WriteLn(Total, ' primes below ', Limit);
  Batches.Free;
end.
