{ Arguments: a file, the offset of its .eh_frame_hdr, and that of the end of .eh_frame. Prints the rule for each
  instruction on the standard input, and then asks the same of damaged tables that lie between unmapped pages. }
program call_frames;

uses
  BaseUnix, Classes, SysUtils, Kernel.Base.CallFrames;

const
  Page = 4096;
var
  Tables: TFrameTables;
  Rule: TFrameRule;
  Instructions: array of Int64 = nil;
  Size: SizeInt;

procedure Load;
var
  Source: TFileStream;
  Room: SizeInt;
begin
  Size := StrToInt(ParamStr(3)) - StrToInt(ParamStr(2));
  Room := Align(Size, Page);
  Tables.Finish := FpMmap(nil, Room + 2 * Page, PROT_NONE, MAP_PRIVATE or MAP_ANONYMOUS, -1, 0) + Page + Room;
  FpMprotect(Tables.Finish - Room, Room, PROT_READ or PROT_WRITE);
  Tables.Start := Tables.Finish - Size;
  Tables.Index := Tables.Start;
  Source := TFileStream.Create(ParamStr(1), fmOpenRead or fmShareDenyNone);
  Source.Position := StrToInt(ParamStr(2));
  Source.ReadBuffer(Tables.Start^, Size);
  Source.Free;
end;

procedure Fuzz;
var
  Round, Step: Integer;
begin
  RandSeed := 14;
  for Round := 1 to 300 do
  begin
    for Step := 1 to Size div 200 do
      Tables.Start[12 + Random(Size - 12)] := Random(256);
    if Round > 280 then
      Tables.Start[8 + Random(4)] := Random(256);
    for Step := 1 to 2000 do
      FindFrameRule(Tables, Instructions[Random(Length(Instructions))], Rule);
  end;
end;

var
  Instruction: Int64;
begin
  Load;
  while not Eof do
  begin
    ReadLn(Instruction);
    Insert(Instruction, Instructions, Length(Instructions));
    if not FindFrameRule(Tables, Instruction, Rule) then
      WriteLn('unknown')
    else if Rule.IsIndirect then
      WriteLn('exp ', Rule.SavedRbp, ' ', Rule.ReturnAddress)
    else
      WriteLn('r', Rule.Base, '+', Rule.Offset, ' ', Rule.SavedRbp, ' ', Rule.ReturnAddress);
  end;
  Fuzz;
  WriteLn('finished');
end.
