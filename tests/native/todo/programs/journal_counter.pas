{ Counts in the journal of examples/Todo, and prints each number that it has saved. For some of its writes the disk is
  full a few bytes further on. Usage: journal_counter FILE COUNT SEED }
program JournalCounter;

{$mode objfpc}{$H+}{$assertions on}
{$unitpath ../../../../examples/Todo}

uses
  BaseUnix, Classes, SysUtils, fpjson, jsonparser, TodoLines, TodoJournal;

type
  TCounter = class(TJournal)
    Number: Int64;
    procedure Clear; override;
    procedure Apply(Line: TJSONObject); override;
    function StateLineCount: Integer; override;
    function StateLine(Index: Integer): TJSONObject; override;
    procedure Count;
  end;

procedure TCounter.Clear;
begin
  Number := 0;
end;

procedure TCounter.Apply(Line: TJSONObject);
begin
  Assert((Number = 0) or (Line.Int64s['number'] = Number + 1), 'a number was lost or repeated');
  Number := Line.Int64s['number'];
end;

function TCounter.StateLineCount: Integer;
begin
  Result := 1;
end;

function TCounter.StateLine(Index: Integer): TJSONObject;
begin
  Result := TJSONObject.Create(['number', Number + Index]);
end;

procedure LimitFiles(Size: QWord);
var
  Limit: TRLimit;
begin
  FpGetRLimit(RLIMIT_FSIZE, @Limit);
  Limit.rlim_cur := Size;
  FpSetRLimit(RLIMIT_FSIZE, @Limit);
end;

procedure TCounter.Count;
var
  Next: Int64;
  Journal: Stat;
begin
  Journal := Default(Stat);
  CatchUp;
  if (Random(10) = 0) and (FpStat(ParamStr(1), Journal) = 0) then
    LimitFiles(Journal.st_size + Random(70));
  CompactIfDue;
  Next := Number + 1;
  try
    if TryAppend(TJSONObject.Create(['number', Next])) then
      WriteLn(Next);
  except
    on EWriteError do
      Assert(Journal.st_ino <> 0, 'a write failed although there was room');
  end;
  Flush(Output);
  LimitFiles(High(Int64));
end;

var
  Counter: TCounter;
  Index: Integer;
begin
  FpSignal(SIGXFSZ, SignalHandler(SIG_IGN));
  RandSeed := StrToInt(ParamStr(3));
  Counter := TCounter.Create(ParamStr(1));
  for Index := 1 to StrToInt(ParamStr(2)) do
    Counter.Count;
  WriteLn(Counter.Number);
  WriteLn('finished');
end.
