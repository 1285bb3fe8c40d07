{ The program's own metrics. Each core counts by itself; a reading adds the cores up. }
unit Services.Http.Middleware.Counters;

{$include anoa.inc}

interface

uses
  Anoa.Guest;

type
  { A counter or a gauge on the metrics page. It lasts as long as the program, and any core may use it. }
  THttpCounter = record
  private
    FCounts: TCounters;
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

implementation

uses
  SysUtils, Services.Text;

procedure THttpCounter.Add(Amount: Int64);
begin
  FCounts.Add(0, Amount);
end;

function THttpCounter.Value: Int64;
begin
  Result := FCounts.Total(0);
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
begin
  ForbidIfIsolated('A new series of metrics');
  Result := TSeries.Create;
  Result.Name := Name;
  Result.Labels := Labels;
  Result.Help := Help;
  Result.Kind := Kind;
  Result.Counter.FCounts := TCounters.Create(1);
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
