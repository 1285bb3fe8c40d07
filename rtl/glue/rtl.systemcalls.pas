{ The system-call table. At link time these routines take the place of the stock ones that hold the syscall
  instruction, so a system call is a procedure call. }
unit Rtl.SystemCalls;

{$include anoa.inc}

interface

type
  TCallArguments = array[0..5] of PtrInt;
  { Returns a result, or an error's number negated, as Linux does. }
  TSystemCall = function(const Arguments: TCallArguments): PtrInt;

{ Replaces what was there. }
procedure RegisterSystemCall(Number: Integer; Call: TSystemCall);

implementation

uses
  BaseUnix, Kernel.Console, Kernel.Process, Rtl.SystemCallNames;

var
  Table: array[0..LastSystemCall] of TSystemCall;
  { All numbers beyond the table share the last entry. }
  Logged: array[0..LastSystemCall + 1] of Boolean;

procedure RegisterSystemCall(Number: Integer; Call: TSystemCall);
begin
  Table[Number] := Call;
end;

function Refuse(Number: PtrInt): PtrInt;
var
  Entry: PtrInt = High(Logged);
begin
  if PtrUInt(Number) <= LastSystemCall then
    Entry := Number;
  if not Logged[Entry] then
    Log(['the system call ', NameOfSystemCall(Number), ' (', Number, ') is not supported']);
  Logged[Entry] := True;
  Result := -ESysENOSYS;
end;

function Call6(Number, A, B, C, D, E, F: PtrInt): PtrInt; public name 'FPC_SYSCALL6';
const
  LargestError = 4095;
var
  Arguments: TCallArguments;
begin
  Arguments[0] := A;
  Arguments[1] := B;
  Arguments[2] := C;
  Arguments[3] := D;
  Arguments[4] := E;
  Arguments[5] := F;
  if (PtrUInt(Number) <= LastSystemCall) and Assigned(Table[Number]) then
    Result := Table[Number](Arguments)
  else
    Result := Refuse(Number);
  LeaveKernel;
  if (Result < 0) and (Result >= -LargestError) then
  begin
    FpSetErrno(-Result);
    Result := -1;
  end;
end;

function Call0(Number: PtrInt): PtrInt; public name 'FPC_SYSCALL0';
begin
  Result := Call6(Number, 0, 0, 0, 0, 0, 0);
end;

function Call1(Number, A: PtrInt): PtrInt; public name 'FPC_SYSCALL1';
begin
  Result := Call6(Number, A, 0, 0, 0, 0, 0);
end;

function Call2(Number, A, B: PtrInt): PtrInt; public name 'FPC_SYSCALL2';
begin
  Result := Call6(Number, A, B, 0, 0, 0, 0);
end;

function Call3(Number, A, B, C: PtrInt): PtrInt; public name 'FPC_SYSCALL3';
begin
  Result := Call6(Number, A, B, C, 0, 0, 0);
end;

function Call4(Number, A, B, C, D: PtrInt): PtrInt; public name 'FPC_SYSCALL4';
begin
  Result := Call6(Number, A, B, C, D, 0, 0);
end;

function Call5(Number, A, B, C, D, E: PtrInt): PtrInt; public name 'FPC_SYSCALL5';
begin
  Result := Call6(Number, A, B, C, D, E, 0);
end;

end.
