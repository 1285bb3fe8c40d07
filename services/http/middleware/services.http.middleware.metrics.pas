{ Counts responses and their durations, and writes the metrics page in Prometheus's text format 0.0.4. }
unit Services.Http.Middleware.Metrics;

{$include anoa.inc}

interface

uses
  Services.Http.Core.Application;

procedure AddMetrics(Application: TApplication; const Path: string);

implementation

uses
  SysUtils, Anoa.Service, Kernel.Base.Cores, Kernel.Base.Sizes, Kernel.Base.Time, Kernel.Mem.Heap, Kernel.Mem.Pages,
  Kernel.Sched.Loop, Services.Http.Core.Request, Services.Http.Core.Response, Services.Http.Core.Types,
  Services.Http.H1.Reader, Services.Http.H1.Service, Services.Http.Middleware.Counters, Services.Text;

const
  { The histogram's upper bounds, in microseconds. }
  Bounds: array[0..15] of Int64 = (100, 250, 500, 1000, 2500, 5000, 10000, 25000, 50000, 100000, 250000, 500000,
    1000000, 2500000, 5000000, 10000000);

type
  TStatusCounts = array[TStatusCode] of Int64;

  TCoreCounts = record
    Statuses: ^TStatusCounts;
    { The last is for what lies beyond all bounds. }
    Buckets: array[0..Length(Bounds)] of Int64;
    Microseconds: Int64;
  end;

  TMetrics = class(TObserver)
    Counts: specialize TCoreLocal<TCoreCounts>;
    procedure Answered(const Request: TParsedRequest; Connection: TConnection; const Outcome: TResult;
      Took: TDuration); override;
    procedure AddRequests(var Page: TTextBuffer);
    procedure AddDurations(var Page: TTextBuffer);
    procedure Serve(Request: THttpRequest; Response: THttpResponse);
  end;

procedure TMetrics.Answered(const Request: TParsedRequest; Connection: TConnection; const Outcome: TResult;
  Took: TDuration);
var
  Here: ^TCoreCounts;
  Bucket: Integer;
begin
  Here := Counts.Here;
  Inc(Here^.Statuses^[Outcome.Status]);
  Inc(Here^.Microseconds, Took div Microsecond);
  Bucket := 0;
  while (Bucket < Length(Bounds)) and (Took > Bounds[Bucket] * Microsecond) do
    Inc(Bucket);
  Inc(Here^.Buckets[Bucket]);
end;

procedure Describe(var Page: TTextBuffer; const Name: string; Kind: TMetricKind; const Help: string);
const
  KindNames: array[TMetricKind] of string = ('counter', 'gauge', 'histogram');
begin
  Page.Add('# HELP ' + Name + ' ' +
    StringReplace(StringReplace(Help, '\', '\\', [rfReplaceAll]), Lf, '\n', [rfReplaceAll]) + Lf);
  Page.Add('# TYPE ' + Name + ' ' + KindNames[Kind] + Lf);
end;

function Seconds(Microseconds: Int64): string;
var
  Text: TTextBuffer;
begin
  Text := Default(TTextBuffer);
  Text.AddFixed(Microseconds, 6);
  while Text.Data[Text.Count - 1] = '0' do
    Dec(Text.Count);
  Dec(Text.Count, Ord(Text.Data[Text.Count - 1] = '.'));
  Result := Text.Span.Text;
  Text.Release;
end;

procedure AddSample(var Page: TTextBuffer; const Series, Value: string);
begin
  Page.Add(Series + ' ' + Value + Lf);
end;

procedure TMetrics.AddRequests(var Page: TTextBuffer);
const
  Name = 'http_requests_total';
var
  Status, Core: Integer;
  Total: Int64;
begin
  Describe(Page, Name, CounterMetric, 'Responses, by status.');
  for Status in TStatusCode do
  begin
    Total := 0;
    for Core := 0 to CoreTotal - 1 do
      Inc(Total, Counts.OnCore(Core)^.Statuses^[Status]);
    if (Total > 0) or (Status = Ok) then
      AddSample(Page, Name + '{code="' + IntToStr(Status) + '"}', IntToStr(Total));
  end;
end;

procedure TMetrics.AddDurations(var Page: TTextBuffer);
const
  Name = 'http_request_duration_seconds';
var
  Bucket, Core: Integer;
  Total, Sum: Int64;
  Bound: string;
begin
  Describe(Page, Name, HistogramMetric, 'From the end of a request until its response was handed to the network.');
  Total := 0;
  for Bucket := 0 to Length(Bounds) do
  begin
    for Core := 0 to CoreTotal - 1 do
      Inc(Total, Counts.OnCore(Core)^.Buckets[Bucket]);
    Bound := '+Inf';
    if Bucket < Length(Bounds) then
      Bound := Seconds(Bounds[Bucket]);
    AddSample(Page, Name + '_bucket{le="' + Bound + '"}', IntToStr(Total));
  end;
  Sum := 0;
  for Core := 0 to CoreTotal - 1 do
    Inc(Sum, Counts.OnCore(Core)^.Microseconds);
  AddSample(Page, Name + '_sum', Seconds(Sum));
  AddSample(Page, Name + '_count', IntToStr(Total));
end;

procedure AddMachine(var Page: TTextBuffer);
type
  TCoreFigure = (FreeBytes, HeapBytes, BusySeconds);
const
  Figures: array[TCoreFigure] of record
    Name, Help: string;
    Kind: TMetricKind;
  end = (
    (Name: 'anoa_memory_free_bytes'; Help: 'Free memory that a core holds.'; Kind: GaugeMetric),
    (Name: 'anoa_heap_bytes'; Help: 'Heap in use that a core has allocated.'; Kind: GaugeMetric),
    (Name: 'anoa_busy_seconds_total'; Help: 'Time that a core has worked.'; Kind: CounterMetric));
var
  Figure: TCoreFigure;
  Core: Integer;
  Value: string;
begin
  Describe(Page, 'http_connections', GaugeMetric, 'Open connections.');
  AddSample(Page, 'http_connections', IntToStr(OpenConnections));
  Describe(Page, 'anoa_memory_bytes', GaugeMetric, 'Memory that the cores share out.');
  AddSample(Page, 'anoa_memory_bytes', IntToStr(PageTotal * PageSize));
  for Figure in TCoreFigure do
  begin
    Describe(Page, Figures[Figure].Name, Figures[Figure].Kind, Figures[Figure].Help);
    for Core := 0 to CoreTotal - 1 do
    begin
      case Figure of
        FreeBytes: Value := IntToStr(FreePagesOn(Core) * PageSize);
        HeapBytes: Value := IntToStr(HeapBytesOn(Core));
        BusySeconds: Value := Seconds(BusyTimeOn(Core) div Microsecond);
      end;
      AddSample(Page, Figures[Figure].Name + '{core="' + IntToStr(Core) + '"}', Value);
    end;
  end;
end;

procedure AddProgramCounters(var Page: TTextBuffer);
var
  Series: TSeries;
  Described: string;
begin
  Described := '';
  Series := FirstSeries;
  while Series <> nil do
  begin
    if Series.Name <> Described then
      Describe(Page, Series.Name, Series.Kind, Series.Help);
    Described := Series.Name;
    AddSample(Page, Series.Name + Series.Labels, IntToStr(Series.Counter.Value));
    Series := Series.Next;
  end;
end;

procedure TMetrics.Serve(Request: THttpRequest; Response: THttpResponse);
var
  Page: ^TTextBuffer;
begin
  Response.Header('Content-Type', 'text/plain; version=0.0.4; charset=utf-8').Send;
  Page := @TServedResponse(Response).Output^.Held;
  AddRequests(Page^);
  AddDurations(Page^);
  AddMachine(Page^);
  AddProgramCounters(Page^);
end;

procedure AddMetrics(Application: TApplication; const Path: string);
var
  Metrics: TMetrics;
  Core: Integer;
begin
  Metrics := TMetrics.Create;
  Metrics.Counts.Reserve;
  for Core := 0 to CoreTotal - 1 do
    Metrics.Counts.OnCore(Core)^.Statuses := AllocateCounts(SizeOf(TStatusCounts));
  Application.AddEndpoint('GET', Path, nil, @Metrics.Serve);
  Application.AddObserver(Metrics);
end;

end.
