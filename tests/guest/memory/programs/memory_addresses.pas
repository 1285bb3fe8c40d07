{ As on Linux, a program's data has positive addresses, and its globals and constants have 32-bit ones. }
program MemoryAddresses;

uses
  SysUtils, Classes, Anoa.Cores, GuestChecks, IsolatedCalls, Mapped;

const
  Text: string = 'a constant';

var
  Global: Integer;

threadvar
  Own: Integer;

procedure CheckAddresses(Unused: Pointer);
var
  Local: Integer;
  Address: Pointer;
begin
  for Address in [Pointer(@Local), Pointer(@Own), Map(Page), Pointer(TObject.Create)] do
    Check(PtrUInt(Address) <= High(PtrInt), 'stacks, thread variables, mappings and the heap');
  for Address in [Pointer(@Global), Pointer(Text), Pointer(TList), Pointer(TObject)] do
    Check(PtrUInt(Address) <= High(LongInt), 'globals, constants and classes');
  Check(not CanWrite(Pointer(Text)), 'a constant cannot be written');
end;

procedure CheckInSandbox;
begin
  CheckAddresses(nil);
end;

begin
  CheckAddresses(nil);
  Spawn(0, @CheckAddresses).Join;
  StartIsolated(@CheckInSandbox);
  Check(RunIsolated, 'the handler returns');
  WriteLn('finished');
end.
