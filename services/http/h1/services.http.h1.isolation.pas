{ HTTP with each request in a pristine copy of the program. }
unit Services.Http.H1.Isolation;

{$include anoa.inc}

interface

uses
  Anoa.Service, Services.Http.H1.Service;

type
  TIsolatedHttpService = class(THttpService)
  strict private
    procedure RespondToFailure(Connection: TConnection; Failure: TRequestFailure);
  public
    procedure OnStart; override;
  end;

implementation

uses
  Services.Http.Core.Application, Services.Http.Core.Errors;

procedure TIsolatedHttpService.RespondToFailure(Connection: TConnection; Failure: TRequestFailure);
const
  Reasons: array[TRequestFailure] of PRequestError = (@HandlerTooSlow, @NoMemory, @HandlerFailed);
begin
  Refuse(Connection, Reasons[Failure]);
end;

procedure TIsolatedHttpService.OnStart;
begin
  inherited OnStart;
  PrepareForSnapshot;
  IsolateRequests(Self, TApplication(Settings).TimeLimitMs, @RespondToFailure);
end;

end.
