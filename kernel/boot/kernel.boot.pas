{ From the first Pascal instruction to the program's start. No unit has been initialized yet, so everything
  here is set up by plain calls. Drivers and the run-time library follow in their initialization sections. }
unit Kernel.Boot;

{$include kernel.inc}

interface

uses
  Kernel.Sched.Threads;

const
  MainStackSize = 8 * 1024 * 1024;

var
  MainThread: PThread;

implementation

uses
  Kernel.Arch.Acpi, Kernel.Arch.Apic, Kernel.Arch.Avx, Kernel.Arch.Clock, Kernel.Arch.Context, Kernel.Arch.Features,
  Kernel.Arch.Interrupts, Kernel.Arch.Layout, Kernel.Arch.Paging, Kernel.Arch.Power, Kernel.Arch.Pvh,
  Kernel.Arch.Segments, Kernel.Base.Cores, Kernel.Base.Sizes, Kernel.Boot.CommandLine, Kernel.Boot.Launch,
  Kernel.Boot.Shutdown, Kernel.Boot.Traps, Kernel.Console, Kernel.Mem.Heap, Kernel.Mem.KernelMap, Kernel.Mem.Objects,
  Kernel.Mem.Pages, Kernel.Mem.Stacks, Kernel.Process, Kernel.Random, Kernel.Sched.Loop, Kernel.Sched.Watchdog,
  Kernel.Smp.Ipi, Kernel.Smp.Messages, Kernel.Smp.Tlb;

{ The run-time library supplies these at link time: Anoa's glue the first, the stock one the second. }
procedure PrepareRunTimeLibrary; external name 'anoa_prepare_run_time';
procedure RunTimeLibraryStart; external name '_start';

procedure ReserveCoreState;
begin
  SetUpThreads;
  SetUpConsole;
  SetUpTraps;
  SetUpIpiCalls;
  SetUpPages;
  SetUpObjects;
  SetUpTlb;
  SetUpStacks;
  SetUpHeaps;
  SetUpMessages;
  SetUpWatchdog;
  SetUpLoop;
  SetUpInterrupts;
  SetUpSegments;
  SetUpPaging;
  SetUpApic;
  SetUpClock;
end;

procedure AddRam(Start, Finish: QWord);
begin
  MapRam(Start, Finish);
  AddPages(DirectAddress(Start), (Finish - Start) div PageSize);
end;

procedure PrepareCore(Core: Integer);
const
  LoopStackSize = 256 * KiB;
var
  Tops: TTrapStackTops;
begin
  if not (PrepareStacks(Core) and PrepareHeap(Core) and MakeFixedStacks(Core, Tops)) then
    FailForLackOfMemory;
  SetTrapStacks(Core, Tops);
  FirstStacks[Core] := MakeFreshStack(KernelStack, Core, LoopStackSize);
  if FirstStacks[Core] = nil then
    FailForLackOfMemory;
end;

procedure PrepareCores;
var
  Room: Pointer;
  Core: Integer;
begin
  while (CoreTotal < ProcessorCount) and (CoreTotal < MaxCores) do
  begin
    Room := AllocateContiguous(CoreRecordSize div PageSize);
    if Room = nil then
      FailForLackOfMemory;
    AddCore(Room);
  end;
  SetUpMainProcess;
  for Core := 0 to CoreTotal - 1 do
    PrepareCore(Core);
end;

procedure EnableCore;
begin
  LoadSegments;
  EnablePagingExtensions;
  EnableAvx;
  EnableApic;
  ThisCore^.ApicIdentity := ApicIdentity;
  EnableClock;
end;

{ Lists the words of one kind and a closing nil, unless List is nil, and counts the entries. }
function ListWords(Kind: Char; List: PPChar): SizeInt;
var
  Cursor: TWordCursor = (Source: 0; Offset: 0);
  Text: PChar;
begin
  Result := 0;
  repeat
    Text := NextWord(Cursor, Kind);
    if List <> nil then
      List[Result] := Text;
    Inc(Result);
  until Text = nil;
end;

{ The stock start-up code expects Linux's first stack: argc, then argv and envp (System V AMD64 ABI, 3.4.1). }
procedure EnterProgram(Unused: Pointer);
var
  Stack: PPChar;
  Count: SizeInt;
begin
  Stack := CurrentThread^.Locals;
  Stack[1] := ProgramName;
  Count := ListWords(ArgumentWord, Stack + 2);
  PSizeInt(Stack)^ := Count;
  ListWords(EnvironmentWord, Stack + 2 + Count);
  PrepareRunTimeLibrary;
  JumpOntoStack(Stack, @RunTimeLibraryStart);
end;

procedure StartMainThread;
begin
  MainThread := NewThread(@EnterProgram, nil, 'main');
  if MainThread = nil then
    FailForLackOfMemory;
  MainThread^.StackKind := ProgramStack;
  MainThread^.StackSize := MainStackSize;
  MainThread^.LocalsSize := (2 + ListWords(ArgumentWord, nil) + ListWords(EnvironmentWord, nil)) * SizeOf(PChar);
  LaunchThread(0, MainThread);
end;

procedure Boot(StartInformation: QWord); public name 'anoa_boot';
var
  Information: TBootInformation;
begin
  AddFirstCore;
  EnterCore(0);
  ReserveCoreState;
  if not IsIntact(StartInformation) then
  begin
    Log(['the command line is too long: QEMU takes 4095 bytes, with all variables and arguments']);
    ExitMachine(1);
  end;
  Information := ReadBootInformation(StartInformation);
  VisitFreeRam(@AddRam);
  ProtectImage;
  ReadLaunch(Information);
  ReadFirmwareTables(Information.AcpiRoot);
  PrepareCores;
  MapDevice(ApicAddress, PageSize);
  DetectFeatures;
  EnableCore;
  SetUpRandom;
  DivideRam;
  StartOtherCores;
  StartMainThread;
  JumpOntoStack(FirstStacks[0] - SizeOf(Pointer), @RunLoop);
end;

procedure BootOtherCore(Index: Integer); public name 'anoa_boot_other_core';
begin
  EnterCore(Index);
  EnableCore;
  AnnounceWaking;
  ReportCoreStarted;
  JumpOntoStack(FirstStacks[Index] - SizeOf(Pointer), @RunLoop);
end;

end.
