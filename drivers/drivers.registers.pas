{ Memory-mapped device registers. None of these is inline: the compiler knows no `volatile`, and must
  neither drop an access nor change its width. }
unit Drivers.Registers;

{$include kernel.inc}

interface

function ReadRegister8(Address: Pointer): Byte;
function ReadRegister16(Address: Pointer): Word;
function ReadRegister32(Address: Pointer): DWord;
procedure WriteRegister8(Address: Pointer; Value: Byte);
procedure WriteRegister16(Address: Pointer; Value: Word);
procedure WriteRegister32(Address: Pointer; Value: DWord);
{ As two halves, the lower first. }
procedure WriteRegister64(Address: Pointer; Value: QWord);

implementation

function ReadRegister8(Address: Pointer): Byte;
begin
  Result := PByte(Address)^;
end;

function ReadRegister16(Address: Pointer): Word;
begin
  Result := PWord(Address)^;
end;

function ReadRegister32(Address: Pointer): DWord;
begin
  Result := PDWord(Address)^;
end;

procedure WriteRegister8(Address: Pointer; Value: Byte);
begin
  PByte(Address)^ := Value;
end;

procedure WriteRegister16(Address: Pointer; Value: Word);
begin
  PWord(Address)^ := Value;
end;

procedure WriteRegister32(Address: Pointer; Value: DWord);
begin
  PDWord(Address)^ := Value;
end;

procedure WriteRegister64(Address: Pointer; Value: QWord);
begin
  WriteRegister32(Address, Lo(Value));
  WriteRegister32(Address + SizeOf(DWord), Hi(Value));
end;

end.
