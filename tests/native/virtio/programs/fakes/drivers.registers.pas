{ Registers that are memory, and tell a model of the device when they have been written. }
unit Drivers.Registers;

{$include kernel.inc}
{$warn 5024 off}

interface

var
  AfterWrite: procedure(Address: Pointer);

function ReadRegister8(Address: PByte): Byte;
function ReadRegister16(Address: PWord): Word;
function ReadRegister32(Address: PDWord): DWord;
procedure WriteRegister8(Address: PByte; Value: Byte);
procedure WriteRegister16(Address: PWord; Value: Word);
procedure WriteRegister32(Address: PDWord; Value: DWord);
procedure WriteRegister64(Address: PQWord; Value: QWord);

implementation

function ReadRegister8(Address: PByte): Byte;
begin
  Result := Address^;
end;

function ReadRegister16(Address: PWord): Word;
begin
  Result := Address^;
end;

function ReadRegister32(Address: PDWord): DWord;
begin
  Result := Address^;
end;

procedure WriteRegister8(Address: PByte; Value: Byte);
begin
  Address^ := Value;
  AfterWrite(Address);
end;

procedure WriteRegister16(Address: PWord; Value: Word);
begin
  Address^ := Value;
  AfterWrite(Address);
end;

procedure WriteRegister32(Address: PDWord; Value: DWord);
begin
  Address^ := Value;
  AfterWrite(Address);
end;

procedure WriteRegister64(Address: PQWord; Value: QWord);
begin
  Address^ := Value;
end;

end.
