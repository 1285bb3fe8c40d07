{ The stock units' way into the kernel: a procedure call where Linux has the syscall instruction. }
unit Rtl.SystemCalls;

{$include anoa.inc}

interface

{ Until the socket calls have moved. }
type
  TCallArguments = array[0..5] of PtrInt;
  TSystemCall = function(const Arguments: TCallArguments): PtrInt;

procedure RegisterSystemCall(Number: Integer; Call: TSystemCall);

implementation

uses
  BaseUnix, Kernel.Linux.Table, Kernel.Process, Rtl.Overrides;

{ Until the socket calls have moved. }
var
  SocketCalls: array[41..55] of TSystemCall;

procedure RegisterSystemCall(Number: Integer; Call: TSystemCall);
begin
  SocketCalls[Number] := Call;
end;

function Call6(Number, A, B, C, D, E, F: PtrInt): PtrInt; public name StockSyscall6;
const
  LargestErrno = 4095;
var
  Arguments: TCallArguments;
begin
  { Until the socket calls have moved. }
  if (Number >= Low(SocketCalls)) and (Number <= High(SocketCalls)) and Assigned(SocketCalls[Number]) then
  begin
    Arguments[0] := A;
    Arguments[1] := B;
    Arguments[2] := C;
    Arguments[3] := D;
    Arguments[4] := E;
    Arguments[5] := F;
    Result := SocketCalls[Number](Arguments);
    LeaveKernel;
  end
  else
    Result := SystemCall(A, B, C, D, E, F, Number);
  if (Result < 0) and (Result >= -LargestErrno) then
  begin
    FpSetErrno(-Result);
    Result := -1;
  end;
end;

function Call0(Number: PtrInt): PtrInt; public name StockSyscall0;
begin
  Result := Call6(Number, 0, 0, 0, 0, 0, 0);
end;

function Call1(Number, A: PtrInt): PtrInt; public name StockSyscall1;
begin
  Result := Call6(Number, A, 0, 0, 0, 0, 0);
end;

function Call2(Number, A, B: PtrInt): PtrInt; public name StockSyscall2;
begin
  Result := Call6(Number, A, B, 0, 0, 0, 0);
end;

function Call3(Number, A, B, C: PtrInt): PtrInt; public name StockSyscall3;
begin
  Result := Call6(Number, A, B, C, 0, 0, 0);
end;

function Call4(Number, A, B, C, D: PtrInt): PtrInt; public name StockSyscall4;
begin
  Result := Call6(Number, A, B, C, D, 0, 0);
end;

function Call5(Number, A, B, C, D, E: PtrInt): PtrInt; public name StockSyscall5;
begin
  Result := Call6(Number, A, B, C, D, E, 0);
end;

end.
