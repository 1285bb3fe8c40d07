{ Where a parsed request goes to the program's code and a response comes back. All of the program that a request runs,
  runs inside TExchange.Serve; the server outside it keeps only the outcome. }
unit Services.Http.Core.Exchange;

{$include anoa.inc}

interface

uses
  Anoa.Service, Services.Http.Core.Application, Services.Http.Core.Request, Services.Http.Core.Response,
  Services.Http.H1.Reader;

type
  { Serves one request at a time, and is used again for the next. }
  TExchange = class
  strict private
    FApplication: TApplication;
    FRequest: TServedRequest;
    FResponse: TServedResponse;
    { The middleware that has not run yet. }
    FRemaining: TMiddleware;
    procedure AnswerUnrouted;
    procedure RunRest;
    procedure AnswerFailure(Failure: TObject);
    procedure AnswerRefusal(const Parsed: TParsedRequest);
  public
    constructor Create(Application: TApplication);
    destructor Destroy; override;
    { Answers a request that is ready or was refused. It may wait, and raises nothing. }
    function Serve(var Parsed: TParsedRequest; Connection: TConnection): TResult;
  end;

implementation

uses
  SysUtils, Rtl.Faults, Services.Http.Core.Errors, Services.Http.Core.Router, Services.Http.Core.Types,
  Services.Http.H1.Head, Services.Http.H1.HeadWriter, Services.Text;

constructor TExchange.Create(Application: TApplication);
begin
  FApplication := Application;
  FRequest := TServedRequest.Create;
  FResponse := TServedResponse.Create(FRequest);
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
  WholeServer := FRequest.PathSpan.Equals('*');
  for Method in FApplication.Methods do
    if WholeServer or (FApplication.Router.Find(SpanOf(Method), FRequest.PathSpan) <> nil) then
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
    if FRequest.MethodSpan.Equals('OPTIONS') then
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
    if (Middleware.Prefix <> '') and not IsBelow(FRequest.PathSpan, Middleware.Prefix) then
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
    if not Intended or FResponse.Output^.Started then
      ReportException('the handler of ' + Copy(FRequest.Method + ' ' + FRequest.PathSpan.Text, 1, LongestName));
    if FResponse.Output^.Started then
    begin
      FResponse.Output^.BreakOff;
      Exit;
    end;
    FResponse.Output^.Fields.ForgetContent;
    if Intended then
      FResponse.Status(EHttpError(Failure).Status).Send(EHttpError(Failure).Message)
    else
      FResponse.Status(Status).Send(ReasonPhrase(Status));
    FResponse.Output^.Finish;
  except
    { There is not even memory for that. }
    FResponse.Output^.Connection.Abort;
    FResponse.Output^.BreakOff;
  end;
end;

procedure TExchange.AnswerRefusal(const Parsed: TParsedRequest);
var
  Answer: TRefusalAnswer;
begin
  Answer := RefusalAnswers[Parsed.Head.Refusal];
  if Answer.Status = ServiceUnavailable then
    FResponse.Header('Retry-After', '1');
  FResponse.Status(Answer.Status).Send(Answer.Text);
  FResponse.Output^.Facts.Mode := Closes;
end;

function TExchange.Serve(var Parsed: TParsedRequest; Connection: TConnection): TResult;
var
  Output: POutput;
  Route: TRoute;
begin
  Output := FResponse.Output;
  FRequest.Open(@Parsed, Connection, FApplication.Limits);
  Output^.Open(@Parsed, Connection, FApplication.Limits);
  try
    if Parsed.Head.Refusal <> NotRefused then
      AnswerRefusal(Parsed)
    else
    begin
      Route := FApplication.Router.Find(FRequest.MethodSpan, FRequest.PathSpan);
      if (Route = nil) and (IsHead in Parsed.Head.Traits) then
        Route := FApplication.Router.Find(SpanOf('GET'), FRequest.PathSpan);
      FRequest.Route := Route;
      FRemaining := FApplication.FirstMiddleware;
      if (Route <> nil) and TEndpoint(Route).SkipsMiddleware then
        FRemaining := nil;
      RunRest;
    end;
    Output^.Finish;
    if Output^.Facts.Mode = Upgrades then
      FResponse.HandOver;
  except
    AnswerFailure(ExceptObject);
  end;
  if (Output^.Facts.Mode = Closes) or (Parsed.Head.Refusal <> NotRefused) then
    Connection.Close;
  Result.Status := Output^.Facts.Status;
  Result.BodyBytes := Output^.BodyBytes;
  Result.GoesOn := (Output^.Facts.Mode in [StaysOpen, StaysOpenAsAsked]) and (Parsed.Head.Refusal = NotRefused);
  FRequest.Close;
  Output^.Close;
end;

end.
