{ Gives the reactors threads that can run a program's handlers and catch what they raise. }
unit Rtl.Service.Workers;

{$include anoa.inc}

interface

implementation

uses
  Kernel.Base.Cores, Kernel.Event.Reactor, Rtl.Faults, Rtl.Threads;

{ One exception frame serves all the events that a thread handles. }
procedure RunWorker(Unused: Pointer);
var
  Worker: TWorker;
begin
  Worker := Default(TWorker);
  Worker.Register;
  repeat
    try
      Worker.Work;
      Exit;
    except
      ReportException('a service''s handler');
    end;
    Worker.Recover;
  until False;
end;

function StartWorker: Boolean;
begin
  Result := StartProgramThread(CoreIndex, @RunWorker, nil, 'service');
end;

initialization
  SetUpReactors(@StartWorker);
  { Handlers must not meet units that have been finalized. }
  AddExitProc(@HaltReactors);
end.
