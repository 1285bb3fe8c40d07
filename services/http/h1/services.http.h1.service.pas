{ HTTP as a microservice: feeds each connection's bytes to a reader, has whole requests answered in order, and keeps
  the timeouts. A connection has a reader of its own only while its request is half there. }
unit Services.Http.H1.Service;

{$include anoa.inc}

interface

uses
  Anoa.Service, Services.Http.Core.Application, Services.Http.Core.Errors, Services.Http.Core.Exchange,
  Services.Http.H1.Reader;

type
  { Its settings are a TApplication. }
  THttpService = class(TMicroservice)
  strict private
    FApplication: TApplication;
    { Nil while a waiting handler has them. }
    FSpareReader: TRequestReader;
    FSpareExchange: TExchange;
    { In kernel memory: this core's open connections, of all HTTP ports. }
    FOpenHere: PSizeInt;
    FOneAtATime: Boolean;
    function ReaderFor(Connection: TConnection): TRequestReader; inline;
    procedure AwaitRest(Connection: TConnection; Reader: TRequestReader; Before: TReaderState; BodyBefore: SizeInt);
    function ServeObserved(Exchange: TExchange; Connection: TConnection; Reader: TRequestReader): TResult;
    function Answer(Connection: TConnection; Reader: TRequestReader): Boolean;
    function IsCrowded: Boolean;
  strict protected
    { Makes now what each request would otherwise make again, and serves one request an event from here on. }
    procedure PrepareForSnapshot;
  public
    procedure Refuse(Connection: TConnection; Reason: TRefusal);
    procedure OnStart; override;
    procedure OnAccept(Connection: TConnection); override;
    procedure OnReceive(Connection: TConnection); override;
    procedure OnTimeout(Connection: TConnection); override;
    procedure OnClose(Connection: TConnection); override;
    procedure OnStop; override;
  end;

function OpenConnections: SizeInt;

implementation

uses
  SysUtils, Kernel.Arch.Clock, Kernel.Base.Cores, Kernel.Base.Sizes, Kernel.Base.Time, Kernel.Mem.Pages,
  Rtl.Service.Controls, Services.Http.H1.Head, Services.Text;

var
  OpenOnCores: specialize TCoreLocal<SizeInt>;

function OpenConnections: SizeInt;
var
  Core: Integer;
begin
  Result := 0;
  for Core := 0 to CoreTotal - 1 do
    Inc(Result, OpenOnCores.OnCore(Core)^);
end;

function FreeMemoryBytes: SizeInt;
begin
  Result := FreePageTotal * PageSize;
end;

procedure THttpService.OnStart;
begin
  FApplication := Settings as TApplication;
  FOpenHere := OpenOnCores.Here;
end;

procedure THttpService.PrepareForSnapshot;
begin
  FOneAtATime := True;
  FSpareReader := TRequestReader.Create(FApplication.Limits, @FreeMemoryBytes);
  FSpareExchange := TExchange.Create(FApplication);
end;

procedure THttpService.OnStop;
begin
  FreeAndNil(FSpareReader);
  FreeAndNil(FSpareExchange);
end;

function THttpService.ReaderFor(Connection: TConnection): TRequestReader;
begin
  Result := TRequestReader(Connection.Data);
  if Result <> nil then
    Exit;
  if FSpareReader = nil then
    FSpareReader := TRequestReader.Create(FApplication.Limits, @FreeMemoryBytes);
  Result := FSpareReader;
end;

{ Trickling bytes buys no time: the head has one deadline, and the body a new one only for each step it grows. }
procedure THttpService.AwaitRest(Connection: TConnection; Reader: TRequestReader; Before: TReaderState;
  BodyBefore: SizeInt);
const
  BodyStepBytes = 4096;
begin
  if Reader.Request.Text.Count = 0 then
    Exit;
  if Reader = FSpareReader then
  begin
    FSpareReader := nil;
    Connection.Data := Reader;
    Connection.Busy := True;
    Connection.TimeoutMs := 0;
    Connection.SetDeadline(FApplication.Limits^.HeaderTimeoutMs);
  end;
  if Reader.State <> ReadingBody then
    Exit;
  if (Before = ReadingHead) or (Reader.BodyBytes div BodyStepBytes > BodyBefore div BodyStepBytes) then
    Connection.SetDeadline(FApplication.Limits^.BodyTimeoutMs);
  if (Before = ReadingHead) and (ExpectsContinue in Reader.Request.Head.Traits) then
    Connection.Write('HTTP/1.1 100 Continue' + CrLf + CrLf);
end;

function THttpService.ServeObserved(Exchange: TExchange; Connection: TConnection; Reader: TRequestReader): TResult;
var
  Observer: TObserver;
  Began: TInstant;
  Took: TDuration;
begin
  Began := MonotonicNow;
  Result := Exchange.Serve(Reader.Request, Connection);
  Took := MonotonicNow - Began;
  Observer := FApplication.FirstObserver;
  repeat
    Observer.Answered(Reader.Request, Connection, Result, Took);
    Observer := Observer.Next;
  until Observer = nil;
end;

{ Returns whether the connection serves another request. }
function THttpService.Answer(Connection: TConnection; Reader: TRequestReader): Boolean;
var
  Exchange: TExchange;
  Lent: Boolean;
begin
  Exchange := FSpareExchange;
  FSpareExchange := nil;
  Lent := Reader = FSpareReader;
  if Lent then
    FSpareReader := nil
  else
    Connection.SetDeadline(0);
  if Exchange = nil then
  begin
    { The connection frees the reader if there is no memory for the exchange. }
    if Lent then
      Connection.Data := Reader;
    Lent := False;
    Exchange := TExchange.Create(FApplication);
  end;
  if FApplication.FirstObserver = nil then
    Result := Exchange.Serve(Reader.Request, Connection).GoesOn
  else
    Result := ServeObserved(Exchange, Connection, Reader).GoesOn;
  if FSpareExchange = nil then
    FSpareExchange := Exchange
  else
    Exchange.Free;
  if not Lent then
  begin
    Connection.Data := nil;
    Connection.Busy := False;
  end
  else if FSpareReader = nil then
  begin
    Reader.Reset;
    FSpareReader := Reader;
  end
  else
    Reader.Free;
  if Result and (Connection.TimeoutMs <> FApplication.Limits^.IdleTimeoutMs) then
    Connection.TimeoutMs := FApplication.Limits^.IdleTimeoutMs;
end;

procedure THttpService.Refuse(Connection: TConnection; Reason: TRefusal);
var
  Reader: TRequestReader;
begin
  Reader := ReaderFor(Connection);
  Reader.Refuse(Reason);
  Answer(Connection, Reader);
end;

{ The other cores' counts cost a cache miss each, so they are read only once this core has a good part of its share. }
function THttpService.IsCrowded: Boolean;
var
  Limit: SizeInt;
begin
  Limit := FApplication.Limits^.MaxConnections;
  Result := (FOpenHere^ * CoreTotal * 8 > Limit) and (OpenConnections > Limit);
end;

procedure THttpService.OnAccept(Connection: TConnection);
begin
  Inc(FOpenHere^);
  if IsCrowded then
    Refuse(Connection, TooManyConnections)
  else
    Connection.TimeoutMs := FApplication.Limits^.HeaderTimeoutMs;
end;

procedure THttpService.OnReceive(Connection: TConnection);
var
  Reader: TRequestReader;
  Data: PChar;
  Count, Taken, BodyBefore: SizeInt;
  Before: TReaderState;
begin
  repeat
    Data := Connection.Peek(Count);
    if Count = 0 then
      Exit;
    Reader := ReaderFor(Connection);
    Before := Reader.State;
    BodyBefore := Reader.BodyBytes;
    Taken := Reader.Feed(Data, Count);
    Connection.Consume(Taken);
    { When a request ends with its piece, the loop calls again for any further piece. }
    if Reader.State < RequestReady then
      AwaitRest(Connection, Reader, Before, BodyBefore)
    else if not Answer(Connection, Reader) or (Taken = Count) or FOneAtATime or Connection.Congested then
      Exit;
  until False;
end;

procedure THttpService.OnTimeout(Connection: TConnection);
begin
  if Connection.Pending > 0 then
    Connection.Abort
  else if Connection.Data <> nil then
    Refuse(Connection, TooSlow)
  else
    Connection.Close;
end;

procedure THttpService.OnClose(Connection: TConnection);
begin
  Dec(FOpenHere^);
end;

initialization
  OpenOnCores.Reserve;
end.
