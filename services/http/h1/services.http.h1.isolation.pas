{ HTTP with each request in a pristine copy of the program. }
unit Services.Http.H1.Isolation;

{$include anoa.inc}

interface

uses
  Services.Http.H1.Service;

type
  TIsolatedHttpService = class(THttpService)
  public
    procedure OnStart; override;
  end;

implementation

uses
  Anoa.Service, Kernel.Event.Connections, Kernel.Event.Instances, Kernel.Process, Rtl.Service.Sandboxes,
  Services.Http.Core.Application, Services.Http.Core.Errors;

procedure RespondToFailure(Session: PSession; Ending: TEnding);
const
  Reasons: array[TimeRanOut..Corrupted] of PRequestError = (@HandlerTooSlow, @HandlerFailed, @NoMemory, @HandlerFailed);
begin
  THttpService(Session^.Host^.Instance).Refuse(TConnection(Session), Reasons[Ending]);
end;

procedure TIsolatedHttpService.OnStart;
begin
  inherited OnStart;
  PrepareForSnapshot;
  { The newest host of this core is the one that is starting. }
  Isolate(FirstInstance, TApplication(Settings).TimeLimitMs, @RespondToFailure);
end;

end.
