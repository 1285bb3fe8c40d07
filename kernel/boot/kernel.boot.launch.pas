{ What the guest was started with: options, environment and arguments. They come from the command line, and
  from a launch block that the builder loads as the initial RAM disk, so that any bytes pass unchanged. }
unit Kernel.Boot.Launch;

{$include kernel.inc}

interface

uses
  Kernel.Arch.Pvh;

type
  { All zeroes stands before the first word. }
  TWordCursor = record
    Source: Integer;
    Offset: SizeInt;
  end;

procedure ReadLaunch(const Boot: TBootInformation);
{ The next word of a kind that Kernel.Boot.CommandLine names, or nil. }
function NextWord(var Cursor: TWordCursor; Kind: Char): PChar;
{ The value of the Index-th option with this key, or nil. }
function Option(const Key: string; Index: Integer = 0): PChar;
function NumericOption(const Key: string; Default: Int64): Int64;
function ProgramName: PChar;
function HostName: PChar;

implementation

uses
  Kernel.Base.Sizes, Kernel.Boot.CommandLine, Kernel.Boot.Spelling, Kernel.Console, Kernel.Mem.Pages;

const
  LaunchMark: array[0..13] of Char = 'ANOA-LAUNCH-1'#0;

var
  Sources: array[0..1] of record
    Words: PChar;
    Size: SizeInt;
  end;

procedure NameMisspeltOptions;
var
  Cursor: TWordCursor = (Source: 0; Offset: 0);
  Text: PChar;
  Key, Meant: string;
begin
  Text := NextWord(Cursor, OptionWord);
  while Text <> nil do
  begin
    Key := Text;
    if Pos('=', Key) > 0 then
      SetLength(Key, Pos('=', Key) - 1);
    if IsMisspelt(Key, Meant) then
      if Meant = '' then
        Log(['there is no option ', Key])
      else
        Log(['there is no option ', Key, '; did you mean ', Meant, '?']);
    Text := NextWord(Cursor, OptionWord);
  end;
end;

procedure ReadLaunch(const Boot: TBootInformation);
begin
  if (Boot.ModuleSize >= SizeOf(LaunchMark)) and (CompareByte(Boot.Module^, LaunchMark, SizeOf(LaunchMark)) = 0)
    and (Boot.Module[Boot.ModuleSize - 1] = #0) then
  begin
    Sources[0].Words := Boot.Module + SizeOf(LaunchMark);
    Sources[0].Size := Boot.ModuleSize - SizeOf(LaunchMark);
  end;
  Sources[1].Words := AllocateContiguous(PagesFor(RoomForWords(StrLen(Boot.CommandLine))));
  if Sources[1].Words = nil then
    FailForLackOfMemory;
  Sources[1].Size := SplitCommandLine(Boot.CommandLine, Sources[1].Words);
  NameMisspeltOptions;
end;

function NextWord(var Cursor: TWordCursor; Kind: Char): PChar;
begin
  while Cursor.Source <= High(Sources) do
    if Cursor.Offset < Sources[Cursor.Source].Size then
    begin
      Result := Sources[Cursor.Source].Words + Cursor.Offset;
      Inc(Cursor.Offset, StrLen(Result) + 1);
      if Result^ = Kind then
        Exit(Result + 1);
    end
    else
    begin
      Inc(Cursor.Source);
      Cursor.Offset := 0;
    end;
  Result := nil;
end;

function Option(const Key: string; Index: Integer): PChar;
var
  Cursor: TWordCursor = (Source: 0; Offset: 0);
begin
  repeat
    Result := NextWord(Cursor, OptionWord);
    if Result = nil then
      Exit;
    if (CompareChar0(Result^, Key[1], Length(Key)) = 0) and (Result[Length(Key)] = '=') then
      Dec(Index);
  until Index < 0;
  Inc(Result, Length(Key) + 1);
end;

function NumericOption(const Key: string; Default: Int64): Int64;
var
  Text: PChar;
  Digits: string;
  ErrorAt: Integer;
begin
  Text := Option(Key);
  if Text = nil then
    Exit(Default);
  Digits := Text;
  Val(Digits, Result, ErrorAt);
  if ErrorAt <> 0 then
  begin
    Log([Key, '=', Text, ' is not a number; using ', Default]);
    Result := Default;
  end;
end;

function ProgramName: PChar;
begin
  Result := Option('init');
  if Result = nil then
    Result := 'program';
end;

function HostName: PChar;
begin
  Result := Option('anoa.hostname');
  if Result = nil then
    Result := 'anoa';
end;

end.
