{ Puts the stock run-time library on the kernel. The builder loads this unit ahead of all others. }
unit Rtl.Start;

{$include anoa.inc}

interface

implementation

uses
  Kernel.Boot, Rtl.ClockCalls, Rtl.Faults, Rtl.Memory, Rtl.ProcessCalls, Rtl.Threads, Rtl.Utf8
  {$ifdef ANOA_DEBUG}, Rtl.HeapChecks{$endif};

{ The system unit makes system calls as it starts, before any initialization section has run. }
procedure PrepareRunTimeLibrary; public name 'anoa_prepare_run_time';
begin
  RegisterProcessCalls;
  RegisterClockCalls;
end;

initialization
  InstallMemoryManager;
  {$ifdef ANOA_DEBUG}
  InstallHeapChecks;
  {$endif}
  InstallStringManager;
  InstallThreadManager;
  InstallFaultHandling;
end.
