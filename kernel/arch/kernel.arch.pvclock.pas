{ The arithmetic of KVM's clock (Linux, Documentation/virt/kvm/x86/msr.rst). It touches no hardware. }
unit Kernel.Arch.PvClock;

{$include kernel.inc}

interface

uses
  Kernel.Base.Time;

type
  {$push}{$packset 1}
  { Stable: all cores' clocks agree. }
  TClockFlags = set of (Stable, WasPaused);
  {$pop}

  { The host keeps it current, for one core. It must not cross a page. }
  TTimeInfo = packed record
    { Odd while the host writes. }
    Version: DWord;
    Padding: DWord;
    { A moment, by the cycle counter and by the host. }
    Cycles: QWord;
    Nanoseconds: Int64;
    { A cycle takes Multiplier * 2^(Shift - 32) nanoseconds. }
    Multiplier: DWord;
    Shift: ShortInt;
    Flags: TClockFlags;
    MorePadding: Word;
    function TimeAt(Counter: QWord): Int64;
    { Never too few. Duration is from 0 to a year. }
    function CyclesIn(Duration: TDuration): QWord;
  end;

  { The date, as the monotonic clock plus an offset that the host corrects. All zeroes has not been set. }
  TWallClock = record
  strict private
    FOffset, FFloor: Int64;
  public
    { A small step back is waited out, so that only a change of the host's date makes the date go back. }
    procedure Correct(Offset: Int64; Now: TInstant);
    function DateAt(Now: TInstant): Int64;
  end;

implementation

uses
  Kernel.Base.Sizes;

function ShiftLeft(Value: QWord; Count: Integer): QWord; inline;
begin
  if Count >= 0 then
    Result := Value shl Count
  else
    Result := Value shr -Count;
end;

{ The product has 96 bits, so it is taken in two halves. }
function TTimeInfo.TimeAt(Counter: QWord): Int64;
var
  Elapsed: QWord;
begin
  if Counter < Cycles then
    Exit(Nanoseconds);
  Elapsed := ShiftLeft(Counter - Cycles, Shift);
  Result := Nanoseconds + Int64(QWord(Hi(Elapsed)) * Multiplier + (QWord(Lo(Elapsed)) * Multiplier) shr 32);
end;

function TTimeInfo.CyclesIn(Duration: TDuration): QWord;
var
  Whole, Rest: QWord;
begin
  Whole := QWord(Duration) div Multiplier;
  Rest := QWord(Duration) mod Multiplier;
  Result := ShiftLeft(Whole shl 32 + (Rest shl 32) div Multiplier + 2, -Shift) + 1;
end;

procedure TWallClock.Correct(Offset: Int64; Now: TInstant);
const
  LongestWait = 100 * Millisecond;
begin
  FFloor := DateAt(Now);
  if FFloor - (Offset + Now) > LongestWait then
    FFloor := 0;
  FOffset := Offset;
end;

function TWallClock.DateAt(Now: TInstant): Int64;
begin
  Result := Max(FOffset + Now, FFloor);
end;

end.
