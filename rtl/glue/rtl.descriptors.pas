{ What Rtl.Sockets needs until the socket calls have moved to kernel/linux. }
unit Rtl.Descriptors;

{$include anoa.inc}

interface

uses
  Kernel.Process.Files;

function ModesOf(Flags: LongInt): TFileModes;
function CheckTransfer(OpenFile: POpenFile; Direction: TFileMode; Buffer: Pointer; Count: SizeInt): PtrInt;

implementation

uses
  Kernel.Linux.Abi, Kernel.Linux.Transfers;

function ModesOf(Flags: LongInt): TFileModes;
begin
  Result := Kernel.Linux.Abi.ModesOf(Flags);
end;

function CheckTransfer(OpenFile: POpenFile; Direction: TFileMode; Buffer: Pointer; Count: SizeInt): PtrInt;
begin
  Result := Kernel.Linux.Transfers.CheckTransfer(OpenFile, Direction, Buffer, Count);
end;

end.
