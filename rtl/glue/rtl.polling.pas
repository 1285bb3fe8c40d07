{ poll, and select in terms of it. They work on every kind of descriptor. }
unit Rtl.Polling;

{%link-when symbol ^BASEUNIX_.*_FP(SELECT|POLL)}
{$include anoa.inc}

interface

implementation

uses
  BaseUnix, Syscall, Kernel.Arch.Clock, Kernel.Base.Errno, Kernel.Base.Readiness, Kernel.Base.Time, Kernel.Mem.Objects,
  Kernel.Process.Descriptors, Kernel.Process.Files, Kernel.Sched.Threads, Kernel.Sched.Waiting, Rtl.SystemCalls;

const
  SelectLimit = 8 * SizeOf(TFDSet);
  { Longer timeouts are none. }
  MaxTimeoutSeconds = High(LongInt);

type
  TInterest = record
    Descriptor: LongInt;
    Wanted, Found: TReadiness;
    { Nil for a descriptor that is not open. }
    OpenFile: POpenFile;
    { In kernel memory, because a core's loop follows the watches of a socket. }
    Watch: PWatch;
  end;
  PInterest = ^TInterest;

function Look(Interests: PInterest; Count: Integer): Boolean;
var
  Index: Integer;
begin
  Result := False;
  for Index := 0 to Count - 1 do
    if Interests[Index].OpenFile <> nil then
    begin
      Interests[Index].Found := Interests[Index].OpenFile^.Readiness * Interests[Index].Wanted;
      Result := Result or (Interests[Index].Found <> []);
    end
    else if Interests[Index].Descriptor >= 0 then
      Result := True;
end;

{ False if there is no memory. }
function BeginWatching(var Interest: TInterest; var Signal: LongInt): Boolean;
begin
  Interest.Watch := AllocateObject(SizeOf(TWatch));
  Result := Interest.Watch <> nil;
  if Result then
    Interest.OpenFile := AcquireFile(Interest.Descriptor);
  if Interest.OpenFile <> nil then
    Interest.OpenFile^.AddWatch(Interest.Watch^, @CountAndWake, @Signal);
end;

procedure EndWatching(const Interest: TInterest);
begin
  if Interest.OpenFile <> nil then
  begin
    Interest.OpenFile^.RemoveWatch(Interest.Watch^);
    Interest.OpenFile^.Release;
  end;
  FreeObject(Interest.Watch);
end;

{ Waits until a file is ready or is found not to be open. Negative descriptors are ignored. }
function Await(Interests: PInterest; Count: Integer; Deadline: TInstant): TResult;
var
  Signal, Seen: LongInt;
  Index: Integer;
begin
  Result := Success;
  Signal := 0;
  for Index := 0 to Count - 1 do
    if not BeginWatching(Interests[Index], Signal) then
      Result := -ENOMEM;
  { A caller that never has to wait must not keep the network from running. }
  YieldThread;
  if Result = Success then
    repeat
      Seen := Signal;
    until Look(Interests, Count) or (Deadline <= MonotonicNow) or not FutexWait(Signal, Seen, Deadline);
  for Index := 0 to Count - 1 do
    EndWatching(Interests[Index]);
end;

{ Zeroed. Nil if there is no memory, where the heap would raise an exception. }
function NewInterests(Count: Integer): PInterest;
begin
  try
    Result := AllocMem((Count + 1) * SizeOf(TInterest));
  except
    Result := nil;
  end;
end;

const
  { The bits that a condition answers to. }
  Bits: array[TCondition] of SmallInt = (POLLIN or POLLRDNORM, POLLPRI, POLLOUT or POLLWRNORM, POLLERR, POLLHUP);
  AlwaysWanted = POLLERR or POLLHUP;

{ Returns how many requests have any. }
function ExportEvents(Requests: PPollFd; Interests: PInterest; Count: Integer): Integer;
var
  Index: Integer;
  Condition: TCondition;
begin
  Result := 0;
  for Index := 0 to Count - 1 do
  begin
    Requests[Index].revents := 0;
    if (Interests[Index].OpenFile = nil) and (Requests[Index].fd >= 0) then
      Requests[Index].revents := POLLNVAL;
    for Condition in Interests[Index].Found do
      Requests[Index].revents := Requests[Index].revents
        or (Bits[Condition] and (Requests[Index].events or AlwaysWanted));
    Inc(Result, Ord(Requests[Index].revents <> 0));
  end;
end;

function Poll(const Arguments: TCallArguments): PtrInt;
var
  Requests: PPollFd;
  Interests: PInterest;
  Count, Index: Integer;
  Condition: TCondition;
  Deadline: TInstant;
begin
  Requests := PPollFd(Arguments[0]);
  if LongWord(Arguments[1]) > MaxDescriptors then
    Exit(-EINVAL);
  Count := LongWord(Arguments[1]);
  if (Requests = nil) and (Count > 0) then
    Exit(-EFAULT);
  Deadline := Never;
  if LongInt(Arguments[2]) >= 0 then
    Deadline := MonotonicNow + LongInt(Arguments[2]) * Millisecond;
  Interests := NewInterests(Count);
  if Interests = nil then
    Exit(-ENOMEM);
  for Index := 0 to Count - 1 do
  begin
    Interests[Index].Descriptor := Requests[Index].fd;
    for Condition in TCondition do
      if (Requests[Index].events or AlwaysWanted) and Bits[Condition] <> 0 then
        Include(Interests[Index].Wanted, Condition);
  end;
  Result := Await(Interests, Count, Deadline);
  if Result = Success then
    Result := ExportEvents(Requests, Interests, Count);
  FreeMem(Interests);
end;

type
  { The numbers of select's arguments that are sets. }
  TSetArgument = 1..3;

const
  SetConditions: array[TSetArgument] of TReadiness = ([Readable, HungUp, Failed], [Writable, Failed], [Urgent]);

function InSet(const Arguments: TCallArguments; Argument: TSetArgument; Descriptor: LongInt): Boolean;
begin
  Result := (Arguments[Argument] <> 0) and (fpFD_ISSET(Descriptor, PFDSet(Arguments[Argument])^) = 1);
end;

{ Returns their number. }
function ImportSets(const Arguments: TCallArguments; Limit: Integer; Interests: PInterest): Integer;
var
  Descriptor: LongInt;
  Argument: TSetArgument;
begin
  Result := 0;
  for Descriptor := 0 to Limit - 1 do
  begin
    Interests[Result].Descriptor := Descriptor;
    for Argument in TSetArgument do
      if InSet(Arguments, Argument, Descriptor) then
        Interests[Result].Wanted := Interests[Result].Wanted + SetConditions[Argument];
    Inc(Result, Ord(Interests[Result].Wanted <> []));
  end;
end;

{ One set after the other, as on Linux, since programs pass the same set for all three. }
function ExportSets(const Arguments: TCallArguments; Interests: PInterest; Count: Integer): TResult;
var
  Index: Integer;
  Argument: TSetArgument;
  Ready: array[TSetArgument] of TFDSet;
begin
  Result := 0;
  for Argument in TSetArgument do
  begin
    fpFD_ZERO(Ready[Argument]);
    for Index := 0 to Count - 1 do
      if Interests[Index].OpenFile = nil then
        Exit(-EBADF)
      else if InSet(Arguments, Argument, Interests[Index].Descriptor)
        and (Interests[Index].Found * SetConditions[Argument] <> []) then
      begin
        fpFD_SET(Interests[Index].Descriptor, Ready[Argument]);
        Inc(Result);
      end;
  end;
  for Argument in TSetArgument do
    if Arguments[Argument] <> 0 then
      PFDSet(Arguments[Argument])^ := Ready[Argument];
end;

function Select(const Arguments: TCallArguments): PtrInt;
var
  Timeout: PTimeVal;
  Interests: PInterest;
  Limit, Count: Integer;
  Deadline: TInstant;
  Left: TDuration;
begin
  Limit := LongInt(Arguments[0]);
  Timeout := PTimeVal(Arguments[4]);
  if (Limit < 0) or ((Timeout <> nil) and ((Timeout^.tv_sec < 0) or (Timeout^.tv_usec < 0))) then
    Exit(-EINVAL);
  if Limit > SelectLimit then
    Limit := SelectLimit;
  Deadline := Never;
  if (Timeout <> nil) and (Timeout^.tv_sec <= MaxTimeoutSeconds)
    and (Timeout^.tv_usec <= MaxTimeoutSeconds * (Second div Microsecond)) then
    Deadline := MonotonicNow + Timeout^.tv_sec * Second + Timeout^.tv_usec * Microsecond;
  Interests := NewInterests(Limit);
  if Interests = nil then
    Exit(-ENOMEM);
  Count := ImportSets(Arguments, Limit, Interests);
  Result := Await(Interests, Count, Deadline);
  if Result = Success then
    Result := ExportSets(Arguments, Interests, Count);
  FreeMem(Interests);
  if Deadline = Never then
    Exit;
  Left := Deadline - MonotonicNow;
  if Left < 0 then
    Left := 0;
  Timeout^.tv_sec := Left div Second;
  Timeout^.tv_usec := Left mod Second div Microsecond;
end;

initialization
  RegisterSystemCall(syscall_nr_poll, @Poll);
  RegisterSystemCall(syscall_nr_select, @Select);
end.
