{ Gives the event loops threads that can run a program's handlers and catch what they raise. }
unit Rtl.Service.Workers;

{$include anoa.inc}

interface

implementation

uses
  Kernel.Cores, Kernel.Service.Loop, Rtl.Faults, Rtl.Threads;

{ One exception frame serves all the events that a thread handles. }
procedure RunWorker(Unused: Pointer);
var
  Worker: TWorker;
begin
  Worker := Default(TWorker);
  Worker.Enlist;
  repeat
    try
      Worker.Work;
      Exit;
    except
      ReportException('a service''s handler');
    end;
    Worker.Current^.Recover(Worker.Current);
  until False;
end;

function StartWorker: Boolean;
begin
  Result := StartProgramThread(CoreIndex, @RunWorker, nil, 'service');
end;

initialization
  SetUpEventLoops(@StartWorker);
  { Handlers must not meet units that have been finalized. }
  AddExitProc(@HaltEventLoops);
end.
