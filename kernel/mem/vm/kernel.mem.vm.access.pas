{ The only way in which the kernel touches the program's memory. A bad address makes these routines fail, and nothing
  else. They neither wait nor raise, and work on any core within CallOnCore. Kernel memory on a stack is accepted too. }
unit Kernel.Mem.Vm.Access;

{$include kernel.inc}

interface

uses
  Kernel.Base.Errno;

{ False stands for EFAULT, which is also the answer to a negative count. A part may have been copied. }
function CopyIn(out Target; Source: Pointer; Count: SizeInt): Boolean;
function CopyOut(Target: Pointer; const Source; Count: SizeInt): Boolean;
{ Copies a text with its final zero. Gives its length, -EFAULT, or -ENAMETOOLONG if Room bytes do not hold it. }
function CopyInText(Target: PChar; Source: Pointer; Room: SizeInt): TResult;

{ For a call that must have no effect unless all of its buffer is good. They look at each page, and touch none.
  The copy can still fail: another thread may unmap the buffer, or memory may run out. }
function CanCopyIn(Source: Pointer; Count: SizeInt): Boolean;
function CanCopyOut(Target: Pointer; Count: SizeInt): Boolean;

{ CopyOut spares the kernel's pages, until the program is given some of them, as raw frames. }
procedure AllowCopyOutToPages;

implementation

uses
  Kernel.Arch.Copy, Kernel.Arch.Layout, Kernel.Arch.Paging, Kernel.Base.Sizes, Kernel.Mem.Stacks;

var
  ProgramHoldsPages: Boolean;

procedure AllowCopyOutToPages;
begin
  ProgramHoldsPages := True;
end;

{ An unmapped gap lies before each of these ranges, so it is enough to look at where a buffer starts. }
function IsKernelMemory(Address: Pointer): Boolean; inline;
begin
  Result := (Address >= @CodeStart) and (Address < @KernelDataEnd)
    or (PtrUInt(Address) >= DirectMapStart) and (PtrUInt(Address) < HeapsStart) and not ProgramHoldsPages;
end;

function CopyIn(out Target; Source: Pointer; Count: SizeInt): Boolean;
begin
  Result := (Count >= 0) and TryCopy(@Target, Source, Count);
end;

function CopyOut(Target: Pointer; const Source; Count: SizeInt): Boolean;
begin
  Result := (Count = 0) or (Count > 0) and not IsKernelMemory(Target) and TryCopy(Target, @Source, Count);
end;

function CopyInText(Target: PChar; Source: Pointer; Room: SizeInt): TResult;
var
  Copied: SizeInt = 0;
  Step: SizeInt;
begin
  { The text may end just before an unmapped page, so no step goes past the end of one. }
  while Copied < Room do
  begin
    Step := Min(Min(Room - Copied, 256), PageSize - PtrUInt(Source + Copied) mod PageSize);
    if not CopyIn(Target[Copied], Source + Copied, Step) then
      Exit(-EFAULT);
    Result := IndexChar(Target[Copied], Step, #0);
    if Result >= 0 then
      Exit(Copied + Result);
    Inc(Copied, Step);
  end;
  Result := -ENAMETOOLONG;
end;

function CanCopyIn(Source: Pointer; Count: SizeInt): Boolean;
var
  Step: SizeInt;
begin
  while (Count > 0) and (IsMapped(PtrUInt(Source)) or IsInsideStack(PtrUInt(Source))) do
  begin
    Step := Min(Count, PageSize - PtrUInt(Source) mod PageSize);
    Inc(Source, Step);
    Dec(Count, Step);
  end;
  Result := Count = 0;
end;

function CanCopyOut(Target: Pointer; Count: SizeInt): Boolean;
begin
  Result := (Count = 0) or not IsKernelMemory(Target) and CanCopyIn(Target, Count);
end;

end.
