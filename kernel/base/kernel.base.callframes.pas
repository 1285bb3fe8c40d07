{ Reads the tables in which a C compiler describes each routine's frame: .eh_frame and its index, .eh_frame_hdr (Linux
  Standard Base Core, 10.6; DWARF 5, 6.4). It follows only what a backtrace needs, the return address and rbp. }
unit Kernel.Base.CallFrames;

{$include kernel.inc}

interface

type
  { By their numbers in DWARF. }
  TDwarfRegister = QWord;

const
  DwarfRbp = 6;
  DwarfRsp = 7;
  DwarfReturnAddress = 16;

type
  { Where a frame keeps things while its routine stands at one instruction. }
  TFrameRule = record
    { The CFA, which is the caller's stack pointer, is Base + Offset. If IsIndirect, it is the word there + Addend. }
    Base: TDwarfRegister;
    Offset, Addend: Int64;
    IsIndirect: Boolean;
    { From the CFA; 0 if it is not on the stack. The outermost routine has no return address. }
    ReturnAddress, SavedRbp: Int64;
  end;

  { Nothing outside Start..Finish is read. }
  TFrameTables = record
    Start, Index, Finish: PByte;
  end;

{ The instruction is given by its distance from the index. False if the tables do not tell, or are damaged. }
function FindFrameRule(const Tables: TFrameTables; Instruction: Int64; out Rule: TFrameRule): Boolean;

implementation

{ Addresses wrap around, and damaged tables hold any numbers. }
{$rangechecks off}
{$overflowchecks off}

const
  { The encodings of pointers that linkers use. }
  Unsigned32 = $03;
  Signed32FromItself = $1B;
  Signed32FromIndex = $3B;

type
  { After a failure it is empty, and gives zeroes. }
  TReader = object
    Next, Finish: PByte;
    HasFailed: Boolean;
    procedure Fail;
    function Take(Size: QWord): TReader;
    function Fixed(Size: Integer): QWord;
    function Leb128(IsSigned: Boolean = False): Int64;
  end;

  { What the routines of one object file have in common. }
  TCie = record
    CodeFactor, DataFactor: Int64;
    Instructions: TReader;
  end;

procedure TReader.Fail;
begin
  Next := Finish;
  HasFailed := True;
end;

function TReader.Take(Size: QWord): TReader;
begin
  if Size > QWord(Finish - Next) then
    Fail;
  Result := Self;
  if not HasFailed then
    Inc(Next, Size);
  Result.Finish := Next;
end;

function TReader.Fixed(Size: Integer): QWord;
var
  Field: TReader;
begin
  Result := 0;
  Field := Take(Size);
  Move(Field.Next^, Result, Field.Finish - Field.Next);
end;

function TReader.Leb128(IsSigned: Boolean): Int64;
var
  Part: Int64;
  Shift: Integer = 0;
begin
  Result := 0;
  repeat
    Part := Fixed(1);
    Result := Result or (Part and $7F) shl Shift;
    Inc(Shift, 7);
  until Part < $80;
  if IsSigned and (Part >= $40) and (Shift < 64) then
    Result := Result or (Int64(-1) shl Shift);
end;

function ReaderAt(const Tables: TFrameTables; Place: PByte): TReader;
begin
  Result.Next := Place;
  Result.Finish := Tables.Finish;
  Result.HasFailed := False;
  if (Place < Tables.Start) or (Place > Tables.Finish) then
    Result.Fail;
end;

{ A CIE or an FDE, after its length. }
function EntryAt(const Tables: TFrameTables; Place: PByte): TReader;
var
  Reader: TReader;
begin
  Reader := ReaderAt(Tables, Place);
  Result := Reader.Take(Reader.Fixed(4));
end;

{ The last FDE that starts at or before the instruction. }
function FindFde(const Tables: TFrameTables; Instruction: Int64): TReader;
const
  Header = 1 or Signed32FromItself shl 8 or Unsigned32 shl 16 or Signed32FromIndex shl 24;
type
  TRow = packed record
    Routine, Fde: LongInt;
  end;
var
  Rows: ^TRow;
  Count, Half: QWord;
begin
  Result := ReaderAt(Tables, Tables.Index);
  if DWord(Result.Fixed(8)) <> Header then
    Result.Fail;
  Count := Result.Fixed(4);
  Rows := Pointer(Result.Take(Count * SizeOf(TRow)).Next);
  if Result.HasFailed or (Count = 0) then
    Exit(ReaderAt(Tables, nil));
  while Count > 1 do
  begin
    Half := Count div 2;
    if Rows[Half].Routine <= Instruction then
      Inc(Rows, Half);
    Dec(Count, Half);
  end;
  Result := EntryAt(Tables, Tables.Index + Rows^.Fde);
end;

function ReadCie(Reader: TReader): TCie;
begin
  if (Reader.Fixed(4) <> 0) or not (Reader.Fixed(1) in [1, 3]) or (Reader.Fixed(1) <> Ord('z')) then
    Reader.Fail;
  { The other letters stand for data that only exceptions need, and for the encoding, which on x86-64 is always one. }
  repeat
  until Reader.Fixed(1) = 0;
  Result.CodeFactor := Reader.Leb128;
  Result.DataFactor := Reader.Leb128(True);
  if Reader.Leb128 <> DwarfReturnAddress then
    Reader.Fail;
  Reader.Take(Reader.Leb128);
  Result.Instructions := Reader;
end;

{ The one form that routines use which align their stack: the word at a register plus an offset, plus a constant. }
procedure ReadCfaExpression(Expression: TReader; var Rule: TFrameRule);
const
  Dereference = $06;
  PlusConstant = $23;
  FirstRegisterPlusOffset = $70;
begin
  Rule.Base := Expression.Fixed(1) - FirstRegisterPlusOffset;
  Rule.Offset := Expression.Leb128(True);
  Rule.IsIndirect := Expression.Fixed(1) = Dereference;
  Rule.Addend := 0;
  if (Expression.Next < Expression.Finish) and (Expression.Fixed(1) = PlusConstant) then
    Rule.Addend := Expression.Leb128;
  if not Rule.IsIndirect or (Expression.Next < Expression.Finish) then
    Rule.Base := High(TDwarfRegister);
end;

{ Applies the instructions for the routine's first Distance bytes, and for the one after them. }
function Interpret(Code: TReader; const Cie: TCie; Distance: Int64; var Rule: TFrameRule): Boolean;
const
  { With an operand in the low six bits: }
  AdvanceLoc = $40; SavedAt = $80; Restore = $C0;
  Nop = 0; AdvanceLoc1 = 2; AdvanceLoc4 = 4; SavedAtExtended = 5; RestoreExtended = 6; Undefined = 7; SameValue = 8;
  InRegister = 9; RememberState = 10; RestoreState = 11; DefCfa = 12; DefCfaRegister = 13; DefCfaOffset = 14;
  DefCfaExpression = 15; Expression = 16; SavedAtSigned = 17; GnuArgsSize = $2E;
var
  Initial: TFrameRule;
  Remembered: array[1..4] of TFrameRule;
  Depth: Integer = 0;
  Operation: Byte;
  Subject: TDwarfRegister;

  procedure Save(Offset: Int64);
  begin
    if Subject = DwarfRbp then
      Rule.SavedRbp := Offset
    else if Subject = DwarfReturnAddress then
      Rule.ReturnAddress := Offset;
  end;

begin
  Initial := Rule;
  while (Code.Next < Code.Finish) and (Distance >= 0) do
  begin
    Operation := Code.Fixed(1);
    Subject := Operation and $3F;
    if Operation in [SavedAtExtended..InRegister, DefCfa, DefCfaRegister, Expression, SavedAtSigned] then
      Subject := Code.Leb128;
    if Operation in [DefCfa, DefCfaRegister] then
    begin
      Rule.Base := Subject;
      Rule.IsIndirect := False;
    end;
    case Operation of
      AdvanceLoc..SavedAt - 1: Dec(Distance, Subject * Cie.CodeFactor);
      AdvanceLoc1..AdvanceLoc4: Dec(Distance, Code.Fixed(1 shl (Operation - AdvanceLoc1)) * Cie.CodeFactor);
      SavedAt..Restore - 1, SavedAtExtended, SavedAtSigned:
        Save(Code.Leb128(Operation = SavedAtSigned) * Cie.DataFactor);
      Restore..High(Byte), RestoreExtended:
        if Subject = DwarfRbp then
          Save(Initial.SavedRbp)
        else
          Save(Initial.ReturnAddress);
      Undefined, SameValue, InRegister, Expression: Save(0);
      DefCfa, DefCfaOffset: Rule.Offset := Code.Leb128;
      DefCfaExpression: ReadCfaExpression(Code.Take(Code.Leb128), Rule);
      RememberState:
        begin
          Inc(Depth);
          if Depth > High(Remembered) then
            Exit(False);
          Remembered[Depth] := Rule;
        end;
      RestoreState:
        begin
          if Depth = 0 then
            Exit(False);
          Rule := Remembered[Depth];
          Dec(Depth);
        end;
      Nop, DefCfaRegister, GnuArgsSize: ;
    else
      Exit(False);
    end;
    if Operation in [InRegister, GnuArgsSize] then
      Code.Leb128
    else if Operation = Expression then
      Code.Take(Code.Leb128);
  end;
  Result := not Code.HasFailed;
end;

function FindFrameRule(const Tables: TFrameTables; Instruction: Int64; out Rule: TFrameRule): Boolean;
var
  Fde: TReader;
  Cie: TCie;
  Field: PByte;
  Distance: Int64;
begin
  Rule := Default(TFrameRule);
  Fde := FindFde(Tables, Instruction);
  Field := Fde.Next;
  Cie := ReadCie(EntryAt(Tables, Field - Fde.Fixed(4)));
  Field := Fde.Next;
  Distance := Instruction - (Field - Tables.Index + LongInt(Fde.Fixed(4)));
  if QWord(Distance) >= Fde.Fixed(4) then
    Exit(False);
  Fde.Take(Fde.Leb128);
  Result := Interpret(Cie.Instructions, Cie, 0, Rule) and Interpret(Fde, Cie, Distance, Rule)
    and ((Rule.Base = DwarfRsp) or (Rule.Base = DwarfRbp));
end;

end.
