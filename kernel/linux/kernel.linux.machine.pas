{ The system calls about the machine: its names, its memory and its random numbers. }
unit Kernel.Linux.Machine;

{$include kernel.inc}

interface

uses
  Kernel.Base.Errno;

function SysUname(Target: Pointer): TResult;
function SysSysinfo(Target: Pointer): TResult;
function SysGetrandom(Buffer: Pointer; Count: SizeInt): TResult;

implementation

uses
  Kernel.Arch.Clock, Kernel.Base.Sizes, Kernel.Base.Time, Kernel.Boot.Launch, Kernel.Fs.Devices, Kernel.Linux.Abi,
  Kernel.Linux.Transfers, Kernel.Mem.Pages;

type
  TUtsField = array[0..64] of Char;
  TUtsName = record
    System, Node, Release, Version, Machine, Domain: TUtsField;
  end;

  TSysInfo = record
    UptimeSeconds: Int64;
    Loads: array[1..3] of QWord;
    TotalRam, FreeRam: QWord;
    Unused: array[1..7] of QWord;
    MemoryUnit: DWord;
  end;

procedure Fill(var Field: TUtsField; Text: PChar);
begin
  Move(Text^, Field, Min(StrLen(Text), High(Field)));
end;

function SysUname(Target: Pointer): TResult;
var
  Names: TUtsName;
begin
  Names := Default(TUtsName);
  Fill(Names.System, 'Anoa');
  Fill(Names.Node, HostName);
  { Programs read this as the version of Linux whose calls they may use. Up to 2.35, glibc ends on one below 3.2. }
  Fill(Names.Release, '5.15.0');
  Fill(Names.Machine, 'x86_64');
  Result := Deliver(Target, Names, SizeOf(Names));
end;

function SysSysinfo(Target: Pointer): TResult;
var
  Information: TSysInfo;
begin
  Information := Default(TSysInfo);
  Information.UptimeSeconds := MonotonicNow div Second;
  Information.TotalRam := PageTotal * PageSize;
  Information.FreeRam := FreePageTotal * PageSize;
  Information.MemoryUnit := 1;
  Result := Deliver(Target, Information, SizeOf(Information));
end;

{ The generator never has to wait, so the flags make no difference. }
function SysGetrandom(Buffer: Pointer; Count: SizeInt): TResult;
begin
  Result := ReadRandom(Buffer, Min(Count, MaxTransfer));
end;

end.
