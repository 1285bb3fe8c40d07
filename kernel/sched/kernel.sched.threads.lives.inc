{ Part of Kernel.Sched.Threads: how a thread is made, reaches its core, and ends. }

function NewThread(Entry: TThreadEntry; Argument: Pointer; const Name: string): PThread;
var
  Own: PScheduler;
begin
  if not CanSpare(PagesToStart, ReservedPages) then
    Exit(nil);
  Result := AllocateObject(SizeOf(TThread));
  if Result = nil then
    Exit;
  Own := Scheduler.Here;
  Inc(Own^.ThreadsMade);
  Result^.Id := Own^.ThreadsMade * MaxCores + QWord(CoreIndex);
  Result^.Name := Name;
  Result^.StackSize := KernelStackSize;
  Result^.Root := BootRootAddress;
  Result^.FEntry := Entry;
  Result^.FArgument := Argument;
  Result^.FTimeout.Context := Result;
end;

procedure Adopt(Message: PMessage);
var
  Thread: PThread absolute Message;
  Own: PScheduler;
begin
  Own := Scheduler.Here;
  Thread^.FPreviousAlive := Own^.Loop.FPreviousAlive;
  Thread^.FNextAlive := @Own^.Loop;
  Thread^.FPreviousAlive^.FNextAlive := Thread;
  Own^.Loop.FPreviousAlive := Thread;
  Enqueue(Own^, Thread);
end;

procedure LaunchThread(Core: Integer; Thread: PThread);
begin
  Thread^.FCore := Core;
  Thread^.FMessage.Handler := @Adopt;
  InterlockedIncrement(UnstartedThreads.OnCore(Core)^);
  if (Core = CoreIndex) and (CurrentThread <> nil) then
    Adopt(@Thread^.FMessage)
  else
    Post(Core, @Thread^.FMessage);
end;

function StartThread(Core: Integer; Entry: TThreadEntry; Argument: Pointer; const Name: string): Boolean;
var
  Thread: PThread;
begin
  Thread := NewThread(Entry, Argument, Name);
  Result := Thread <> nil;
  if Result then
    LaunchThread(Core, Thread);
end;

function UnstartedThreadsOn(Core: Integer): Integer;
begin
  Result := UnstartedThreads.OnCore(Core)^;
end;

procedure ExitThread;
var
  Own: PScheduler;
begin
  Own := Scheduler.Here;
  Own^.Ended := Own^.Current;
  SwitchToNext(Own^);
  Panic(['a thread ran after its end']);
end;
