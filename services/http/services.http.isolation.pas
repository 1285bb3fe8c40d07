{ HTTP with each request in a pristine copy of the program. }
unit Services.Http.Isolation;

{$include anoa.inc}

interface

uses
  Services.Http.Service;

type
  TIsolatedHttpService = class(THttpService)
  public
    procedure OnStart; override;
  end;

implementation

uses
  Anoa.Service, Kernel.Isolation.Cells, Kernel.Service.Hosts, Kernel.Service.Sessions, Rtl.Service.Isolation,
  Services.Http.Application, Services.Http.Refusals;

procedure Apologize(Session: PSession; Ending: TEnding);
const
  Reasons: array[TimeRanOut..Corrupted] of TRefusal = (HandlerTooSlow, HandlerFailed, NoMemory, HandlerFailed);
begin
  THttpService(Session^.Host^.Instance).Refuse(TConnection(Session), Reasons[Ending]);
end;

procedure TIsolatedHttpService.OnStart;
begin
  inherited OnStart;
  PrepareForSnapshot;
  { The newest host of this core is the one that is starting. }
  Isolate(FirstHost, TApplication(Settings).TimeLimitMs, @Apologize);
end;

end.
