{ The table of descriptors, which all cores share. Each slot is claimed by itself, so cores that use different
  descriptors never meet. }
unit Kernel.Process.Descriptors;

{$include kernel.inc}

interface

uses
  Kernel.Base.Errno, Kernel.Process.Files;

const
  MaxDescriptors = 4096;

type
  TDescriptorAction = (Opening, Using, Closing);

var
  { Isolation's say: it hears of each action, and may refuse the last two. }
  DescriptorGuard: function(Action: TDescriptorAction; Descriptor: LongInt; OpenFile: POpenFile): Boolean;

{ Gives the file the lowest free descriptor from Lowest on. Takes over the caller's reference, even if it fails. }
function AddDescriptor(OpenFile: POpenFile; Lowest: LongInt = 0): TResult;
{ The descriptor's file with a reference that the caller releases, or nil. }
function AcquireFile(Descriptor: LongInt): POpenFile;
{ Closes what the descriptor stood for, if anything, and takes over the caller's reference. }
function ReplaceDescriptor(Descriptor: LongInt; OpenFile: POpenFile): TResult;
function CloseDescriptor(Descriptor: LongInt): TResult;

implementation

uses
  Kernel.Arch.Cpu;

const
  { Stands in a slot for a few instructions, so that no core frees a file that another is about to retain. }
  Claimed = POpenFile(1);

var
  Slots: array[0..MaxDescriptors - 1] of POpenFile;

{ What the slot held. The caller gives the slot up by storing into it. }
function Claim(Descriptor: LongInt): POpenFile;
begin
  repeat
    Result := InterlockedExchange(Pointer(Slots[Descriptor]), Claimed);
    if Result <> Claimed then
      Exit;
    Pause;
  until False;
end;

function InTable(Descriptor: LongInt): Boolean; inline;
begin
  Result := (Descriptor >= 0) and (Descriptor < MaxDescriptors);
end;

function Permitted(Action: TDescriptorAction; Descriptor: LongInt; OpenFile: POpenFile): Boolean;
begin
  Result := (OpenFile = nil) or not Assigned(DescriptorGuard) or DescriptorGuard(Action, Descriptor, OpenFile);
end;

function AddDescriptor(OpenFile: POpenFile; Lowest: LongInt): TResult;
var
  Descriptor: LongInt;
begin
  for Descriptor := Lowest to MaxDescriptors - 1 do
    if (Slots[Descriptor] = nil) and (InterlockedCompareExchange(Pointer(Slots[Descriptor]), OpenFile, nil) = nil) then
    begin
      Permitted(Opening, Descriptor, OpenFile);
      Exit(Descriptor);
    end;
  OpenFile^.Release;
  Result := -EMFILE;
end;

function AcquireFile(Descriptor: LongInt): POpenFile;
var
  Held: POpenFile;
begin
  if not InTable(Descriptor) then
    Exit(nil);
  Held := Claim(Descriptor);
  Result := nil;
  if (Held <> nil) and Permitted(Using, Descriptor, Held) then
  begin
    Held^.Retain;
    Result := Held;
  end;
  Slots[Descriptor] := Held;
end;

{ Whether the slot held a file. }
function Exchange(Descriptor: LongInt; OpenFile: POpenFile): Boolean;
var
  Former: POpenFile;
begin
  Former := Claim(Descriptor);
  Result := Former <> nil;
  if Permitted(Closing, Descriptor, Former) then
  begin
    Permitted(Opening, Descriptor, OpenFile);
    Slots[Descriptor] := OpenFile;
  end
  else
  begin
    Slots[Descriptor] := Former;
    Former := OpenFile;
  end;
  if Former <> nil then
    Former^.Release;
end;

function ReplaceDescriptor(Descriptor: LongInt; OpenFile: POpenFile): TResult;
begin
  if not InTable(Descriptor) then
  begin
    OpenFile^.Release;
    Exit(-EBADF);
  end;
  Exchange(Descriptor, OpenFile);
  Result := Descriptor;
end;

function CloseDescriptor(Descriptor: LongInt): TResult;
begin
  if InTable(Descriptor) and Exchange(Descriptor, nil) then
    Result := Success
  else
    Result := -EBADF;
end;

end.
