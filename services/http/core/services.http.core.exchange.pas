{ Where a request goes to the program's code and a response comes back, in any version of HTTP. All of the program that
  a request runs, runs inside TExchange.Serve. }
unit Services.Http.Core.Exchange;

{$include anoa.inc}

interface

uses
  Services.Http.Core.Application, Services.Http.Core.Errors, Services.Http.Core.Protocol, Services.Http.Core.Request,
  Services.Http.Core.Response, Services.Http.Core.Types;

type
  { Serves one request at a time, and is used again for the next. }
  TExchange = class(TPerRequestObject)
  strict private
    FApplication: TApplication;
    FWriter: TResponseWriter;
    FRequest: TServedRequest;
    FResponse: TServedResponse;
    { The middleware that has not run yet. }
    FRemaining: TMiddleware;
    procedure AnswerUnrouted;
    procedure RunRest;
    procedure AnswerFailure(Failure: TObject);
    procedure AnswerError(const Error: TRequestError);
    procedure NotifyObservers(BeganNs: Int64);
  public
    { The writer stays the caller's. }
    constructor Create(Application: TApplication; Writer: TResponseWriter);
    destructor Destroy; override;
    { Answers a request through the writer, which has not started: with the error if there is one, and else by the
      middleware and the route. It may wait, and raises nothing. }
    procedure Serve(constref Head: TRequestHead; Body: TBodyReader; Error: PRequestError = nil);
  end;

implementation

uses
  SysUtils, Anoa.Guest, Services.Http.Core.Output, Services.Http.Core.Router, Services.Text;

constructor TExchange.Create(Application: TApplication; Writer: TResponseWriter);
begin
  FApplication := Application;
  FWriter := Writer;
  FRequest := TServedRequest.Create(Application.Limits, Writer);
  FResponse := TServedResponse.Create(FRequest, Writer);
end;

destructor TExchange.Destroy;
begin
  FRequest.Free;
  FResponse.Free;
end;

procedure TExchange.AnswerUnrouted;
var
  Method, Allowed: string;
  WholeServer: Boolean;

  procedure Allow(const Name: string);
  begin
    if Allowed = '' then
      Allowed := Name
    else if not SpanOf(Allowed).Lists(Name) then
      Allowed := Allowed + ', ' + Name;
  end;

begin
  Allowed := '';
  WholeServer := FRequest.Head^.Path.Equals('*');
  for Method in FApplication.Methods do
    if WholeServer or (FApplication.Router.Find(SpanOf(Method), FRequest.Head^.Path) <> nil) then
    begin
      Allow(Method);
      if Method = 'GET' then
        Allow('HEAD');
    end;
  if Allowed = '' then
    FResponse.Status(NotFound).Send('Not Found')
  else
  begin
    Allow('OPTIONS');
    FResponse.Header('Allow', Allowed);
    if FRequest.Head^.Method.Equals('OPTIONS') then
      FResponse.Status(NoContent)
    else
      FResponse.Status(MethodNotAllowed).Send('Method Not Allowed');
  end;
end;

procedure TExchange.RunRest;
var
  Middleware: TMiddleware;
  Endpoint: TEndpoint;
begin
  while FRemaining <> nil do
  begin
    Middleware := FRemaining;
    FRemaining := Middleware.Next;
    if (Middleware.Prefix <> '') and not IsBelow(FRequest.Head^.Path, Middleware.Prefix) then
      Continue;
    { Middleware that calls Next again, as after an exception, must not thereby skip the middleware after it. }
    try
      if Assigned(Middleware.Routine) then
        Middleware.Routine(FRequest, FResponse, @RunRest)
      else
        Middleware.Method(FRequest, FResponse, @RunRest);
    finally
      FRemaining := Middleware;
    end;
    Exit;
  end;
  Endpoint := TEndpoint(FRequest.Route);
  if Endpoint = nil then
    AnswerUnrouted
  else if Assigned(Endpoint.Handler) then
    Endpoint.Handler(FRequest, FResponse)
  else
    Endpoint.HandlerMethod(FRequest, FResponse);
end;

{ Headers that are not about the body stay, so that an error still carries what middleware has added. }
procedure TExchange.AnswerFailure(Failure: TObject);
const
  LongestName = 200;
var
  Status: Integer;
  Intended: Boolean;
begin
  Intended := (Failure is EHttpError) and (EHttpError(Failure).Status >= Ok) and
    (EHttpError(Failure).Status <= High(TStatusCode));
  Status := InternalServerError;
  if Failure is EOutOfMemory then
    Status := ServiceUnavailable;
  try
    if not Intended or FWriter.Started then
      ReportException('the handler of ' + Copy(FRequest.Method + ' ' + FRequest.Head^.Path.Text, 1, LongestName));
    if FWriter.Started then
    begin
      FWriter.BreakOff;
      Exit;
    end;
    FResponse.Output^.Head.Fields.ForgetContent;
    if Status = ServiceUnavailable then
      FResponse.Header('Retry-After', '1');
    if Intended then
      FResponse.Status(EHttpError(Failure).Status).Send(EHttpError(Failure).Message)
    else
      FResponse.Status(Status).Send(ReasonPhrase(Status));
    FResponse.Output^.Finish;
  except
    { There is not even memory for that. }
    FWriter.BreakOff;
  end;
end;

procedure TExchange.AnswerError(const Error: TRequestError);
begin
  if Error.Status = ServiceUnavailable then
    FResponse.Header('Retry-After', '1');
  FResponse.Status(Error.Status).Send(Error.Text);
end;

procedure TExchange.NotifyObservers(BeganNs: Int64);
var
  Observer: TObserver;
  TookNs: Int64;
begin
  TookNs := MonotonicNs - BeganNs;
  Observer := FApplication.FirstObserver;
  while Observer <> nil do
  begin
    Observer.Answered(FRequest.Head^, FResponse.StatusCode, FWriter, TookNs);
    Observer := Observer.Next;
  end;
end;

procedure TExchange.Serve(constref Head: TRequestHead; Body: TBodyReader; Error: PRequestError);
var
  Output: POutput;
  Endpoint: TEndpoint;
  BeganNs: Int64;
begin
  BeganNs := 0;
  if FApplication.FirstObserver <> nil then
    BeganNs := MonotonicNs;
  Endpoint := nil;
  if Error = nil then
    Endpoint := FApplication.EndpointFor(Head);
  FRequest.Open(@Head, Body, Endpoint);
  Output := FResponse.Output;
  Output^.Open((Head.Method.Count = Length('HEAD')) and Head.Method.Equals('HEAD'));
  FRemaining := FApplication.FirstMiddleware;
  if (Endpoint <> nil) and Endpoint.SkipsMiddleware then
    FRemaining := nil;
  try
    if Error = nil then
      RunRest
    else
      AnswerError(Error^);
    Output^.Finish;
  except
    AnswerFailure(ExceptObject);
  end;
  FRequest.Close;
  Output^.Close;
  if BeganNs <> 0 then
    NotifyObservers(BeganNs);
end;

end.
