{ The program's own metrics. Each core counts by itself, in kernel memory; a reading adds the cores up. }
unit Services.Http.Middleware.Counters;

{$include anoa.inc}

interface

type
  { A counter or a gauge on the metrics page. It lasts as long as the program, and any core may use it. }
  THttpCounter = record
  private
    { For each core, where its count is. }
    FCounts: ^PInt64;
  public
    procedure Add(Amount: Int64 = 1);
    function Value: Int64;
  end;

  TMetricKind = (CounterMetric, GaugeMetric, HistogramMetric);

  TSeries = class
    { Labels is empty, or has its braces. }
    Name, Labels, Help: string;
    Kind: TMetricKind;
    Counter: THttpCounter;
    Next: TSeries;
  end;

var
  { Those of one name follow each other, as Prometheus demands. The list only grows, so reading it takes no lock. }
  FirstSeries: TSeries;

{ Series is a name, with or without labels. The same series gives the same counter. }
function MakeCounter(const Series, Help: string; Kind: TMetricKind): THttpCounter;
{ Zeroed kernel memory that is never freed. Raises EOutOfMemory. }
function AllocateCounts(Size: SizeInt): Pointer;

implementation

uses
  SysUtils, Kernel.Base.Cores, Kernel.Base.Sizes, Kernel.Mem.Objects, Kernel.Process, Services.Text;

function AllocateCounts(Size: SizeInt): Pointer;
begin
  Result := AllocateObject(Size);
  if Result = nil then
    OutOfMemoryError;
end;

procedure THttpCounter.Add(Amount: Int64);
begin
  Inc(FCounts[CoreIndex]^, Amount);
end;

function THttpCounter.Value: Int64;
var
  Core: Integer;
begin
  Result := 0;
  for Core := 0 to CoreTotal - 1 do
    Inc(Result, FCounts[Core]^);
end;

function IsMetricName(const Name: TSpan): Boolean;
var
  Index: SizeInt;
begin
  for Index := 0 to Name.Count - 1 do
    if not (Name.Start[Index] in ['a'..'z', 'A'..'Z', '_', ':'] + Digits) then
      Exit(False);
  Result := (Name.Count > 0) and not (Name.Start^ in Digits);
end;

{ Whether this is key="value",... and a closing brace, with no character that would need an escape. }
function AreLabels(Rest: TSpan): Boolean;
var
  Value: string;
begin
  repeat
    if not IsMetricName(Rest.Take('=').Trimmed) or (Rest.Take('"').Count > 0) then
      Exit(False);
    Value := Rest.Take('"').Text;
    if (Pos('\', Value) > 0) or (Pos(Lf, Value) > 0) then
      Exit(False);
  until Rest.Equals('}') or (Rest.Count = 0) or (Rest.Take(',').Count > 0);
  Result := Rest.Equals('}') and (Rest.Start[-1] = '"');
end;

function NewSeries(const Name, Labels, Help: string; Kind: TMetricKind): TSeries;
var
  Core: Integer;
begin
  Forbid('A new series of metrics');
  Result := TSeries.Create;
  Result.Name := Name;
  Result.Labels := Labels;
  Result.Help := Help;
  Result.Kind := Kind;
  Result.Counter.FCounts := AllocateCounts(CoreTotal * SizeOf(PInt64));
  for Core := 0 to CoreTotal - 1 do
    Result.Counter.FCounts[Core] := AllocateCounts(CacheLineSize);
end;

function MakeCounter(const Series, Help: string; Kind: TMetricKind): THttpCounter;
var
  Name, Labels: string;
  Rest: TSpan;
  Link: ^TSeries;
  Added, Following: TSeries;
  Within: Boolean;
begin
  Rest := SpanOf(Series);
  Name := Rest.Take('{').Text;
  Labels := Copy(Series, Length(Name) + 1, MaxInt);
  if not IsMetricName(SpanOf(Name)) or ((Labels <> '') and not AreLabels(Rest)) then
    raise EArgumentException.Create('"' + Series + '" is not of the form name or name{key="value",...}');
  Added := nil;
  Link := @FirstSeries;
  Within := False;
  { If another core adds a series at the same place first, the search goes on from there. }
  repeat
    Following := Link^;
    if (Following = nil) or (Within and (Following.Name <> Name)) then
    begin
      if Added = nil then
        Added := NewSeries(Name, Labels, Help, Kind);
      Added.Next := Following;
      if InterlockedCompareExchange(Pointer(Link^), Pointer(Added), Pointer(Following)) = Pointer(Following) then
        Exit(Added.Counter);
      Continue;
    end;
    Within := Following.Name = Name;
    if Within and (Following.Labels = Labels) then
      Exit(Following.Counter);
    Link := @Following.Next;
  until False;
end;

end.
