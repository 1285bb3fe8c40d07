{ Pipes between threads. The bytes lie in a ring that only the owner's core touches; a thread that has to wait does so
  on its own core. }
unit Kernel.Fs.Pipes;

{$include kernel.inc}

interface

uses
  Kernel.Base.Errno, Kernel.Process.Files;

function OpenPipe(out Reader, Writer: POpenFile): TResult;

implementation

uses
  Kernel.Base.Readiness, Kernel.Base.Sizes, Kernel.Fs.Tmpfs.Contents, Kernel.Fs.Vfs.Owner, Kernel.Mem.Objects;

const
  Capacity = 65536;
  { A write of up to this many bytes is never split (PIPE_BUF). }
  AtomicSize = 4096;

type
  PPipeEnd = ^TPipeEnd;
  PPipe = ^TPipe;
  TPipe = record
    Ring: TContents;
    Taken, Given: Int64;
    { Nil once that end is closed. }
    Ends: array[ForReading..ForWriting] of PPipeEnd;
  end;

  TPipeEnd = object(TOpenFile)
    Pipe: PPipe;
    Direction: TFileMode;
    function Read(Buffer: PByte; Count: SizeInt): TResult; virtual;
    function Write(Buffer: PByte; Count: SizeInt): TResult; virtual;
    function Available: TResult; virtual;
    function Readiness: TReadiness; virtual;
    procedure Close; virtual;
    function Other: PPipeEnd;
    function Attempt(Operation: TOperation): TResult;
  end;

function TPipeEnd.Other: PPipeEnd;
begin
  if Direction = ForReading then
    Result := Pipe^.Ends[ForWriting]
  else
    Result := Pipe^.Ends[ForReading];
end;

function TPipeEnd.Available: TResult;
begin
  Result := Pipe^.Given - Pipe^.Taken;
end;

function TPipeEnd.Readiness: TReadiness;
const
  WhenAlone: array[ForReading..ForWriting] of TReadiness = ([HungUp], [Failed]);
begin
  Result := [];
  if Other = nil then
    Result := WhenAlone[Direction];
  if (Direction = ForReading) and (Available > 0) then
    Include(Result, Readable);
  if (Direction = ForWriting) and (Capacity - Available >= AtomicSize) then
    Include(Result, Writable);
end;

{ Repeats the operation until it would not block. }
function TPipeEnd.Attempt(Operation: TOperation): TResult;

  function Run: TResult;
  begin
    Result := Operation();
    if (Result > 0) and (Other <> nil) then
      Other^.NotifyChange;
  end;

begin
  repeat
    Result := OnOwner(@Run);
    if (Result <> -EAGAIN) or (NonBlocking in Modes) then
      Exit;
  until not WaitFor([Readable, Writable, Failed, HungUp]);
end;

function BeforeWrap(Position: Int64; Count: SizeInt): SizeInt;
begin
  Result := Min(Count, Capacity - Position mod Capacity);
end;

function TPipeEnd.Read(Buffer: PByte; Count: SizeInt): TResult;

  function Take: TResult;
  var
    First: SizeInt;
  begin
    Result := Min(Count, Available);
    if (Available = 0) and (Count > 0) and (Other <> nil) then
      Exit(-EAGAIN);
    First := BeforeWrap(Pipe^.Taken, Result);
    Pipe^.Ring.Read(Pipe^.Taken mod Capacity, Buffer, First);
    Pipe^.Ring.Read(0, Buffer + First, Result - First);
    Inc(Pipe^.Taken, Result);
  end;

begin
  Result := Attempt(@Take);
end;

function TPipeEnd.Write(Buffer: PByte; Count: SizeInt): TResult;
var
  Written: SizeInt;

  function Give: TResult;
  var
    Size, First: SizeInt;
  begin
    if Other = nil then
      Exit(-EPIPE);
    Size := Min(Count - Written, Capacity - Available);
    if Size < Min(Count - Written, AtomicSize) then
      Exit(-EAGAIN);
    First := BeforeWrap(Pipe^.Given, Size);
    if (Pipe^.Ring.Write(Pipe^.Given mod Capacity, Buffer + Written, First) <> First) or
      (Pipe^.Ring.Write(0, Buffer + Written + First, Size - First) <> Size - First) then
      Exit(-ENOMEM);
    Inc(Pipe^.Given, Size);
    Result := Size;
  end;

begin
  Written := 0;
  repeat
    Result := Attempt(@Give);
    if Result > 0 then
      Inc(Written, Result);
  until (Result < 0) or (Written = Count);
  if Written > 0 then
    Result := Written;
end;

procedure TPipeEnd.Close;

  function Run: TResult;
  begin
    Result := Success;
    Pipe^.Ends[Direction] := nil;
    if Other <> nil then
      Other^.NotifyChange
    else
    begin
      Pipe^.Ring.Resize(0);
      FreeObject(Pipe);
    end;
  end;

begin
  RetryOnOwner(@Run);
end;

function NewEnd(Pipe: PPipe; Direction: TFileMode): PPipeEnd;
begin
  Result := AllocateObject(SizeOf(TPipeEnd));
  Pipe^.Ends[Direction] := Result;
  if Result = nil then
    Exit;
  Result^.Init(PipeFile, [Direction]);
  Result^.Pipe := Pipe;
  Result^.Direction := Direction;
end;

function OpenPipe(out Reader, Writer: POpenFile): TResult;
var
  Pipe: PPipe;
begin
  Result := -ENOMEM;
  Pipe := AllocateObject(SizeOf(TPipe));
  if Pipe = nil then
    Exit;
  Reader := NewEnd(Pipe, ForReading);
  if Reader = nil then
  begin
    FreeObject(Pipe);
    Exit;
  end;
  Writer := NewEnd(Pipe, ForWriting);
  if Writer = nil then
    Reader^.Release
  else
    Result := Success;
end;

end.
