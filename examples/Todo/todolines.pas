{ A file of JSON objects, one a line, that only grows. The host puts each write at the end in one piece, so several
  guests may append at once.

  A crash or a full disk can leave half a line. Cutting that off might take another guest's next line with it, so it
  stays. Instead, each appended line starts with a tab, which tells readers that whatever came before is over. }
unit TodoLines;

{$mode objfpc}{$H+}

interface

uses
  fpjson;

type
  TLineHandler = procedure(Line: TJSONObject; Appended: Boolean) of object;

  TLineFile = class
  strict private
    FPath: string;
    FHandle: THandle;
    { How far it has been read, and where it last found half a line. }
    FOffset, FReportedOffset: Int64;
    FLineNumber: Integer;
    function Take(const Text: string; HasLineBreak: Boolean; Handler: TLineHandler): Boolean;
    function TakeFinished(const Text: string; Handler: TLineHandler): SizeInt;
  public
    { Makes the file if it is missing. }
    constructor Create(const Path: string);
    destructor Destroy; override;
    { Shows the handler each line that it has not seen yet. EReadError names one that could not be taken. }
    procedure ReadNew(Handler: TLineHandler);
    { In one write. EWriteError says why the disk took less than all. }
    procedure Add(const Text: string);
    procedure Flush;
    { False once another file has taken its name. }
    function HasItsName: Boolean;
    property LineNumber: Integer read FLineNumber;
  end;

const
  AppendMark = #9;
  MaxLineBytes = 16 * 1024;

implementation

uses
  BaseUnix, Classes, SysUtils;

constructor TLineFile.Create(const Path: string);
var
  Folder: THandle;
begin
  FPath := Path;
  FLineNumber := 1;
  FReportedOffset := -1;
  FHandle := FpOpen(PChar(Path), O_RDWR or O_APPEND or O_CREAT, &666);
  if FHandle < 0 then
    raise EFOpenError.CreateFmt('%s cannot be opened: %s', [Path, SysErrorMessage(GetLastOSError)]);
  { The name is part of the folder, which needs a flush of its own. }
  Folder := FpOpen(PChar(ExtractFileDir(Path)), O_RDONLY, 0);
  FileFlush(Folder);
  FileClose(Folder);
end;

destructor TLineFile.Destroy;
begin
  FileClose(FHandle);
  inherited Destroy;
end;

{ Nil unless the text is one whole object. Without the brackets, GetJSON would drop what follows the first value. }
function ParseObject(const Text: string): TJSONObject;
var
  Values: TJSONData;
begin
  Result := nil;
  try
    Values := GetJSON('[' + Text + ']');
  except
    if ExceptObject is EOutOfMemory then
      raise;
    Exit;
  end;
  if (Values.Count = 1) and (Values.Items[0] is TJSONObject) and Text.EndsWith('}') then
    Result := TJSONObject(TJSONArray(Values).Extract(0));
  Values.Free;
end;

{ A round trip through UnicodeString would not do: it loses U+FFFE and U+FFFF, which JSON allows. }
function IsUtf8(const Text: string): Boolean;
var
  Index: SizeInt = 1;
  Size: SizeInt = 1;
begin
  while (Index <= Length(Text)) and (Size > 0) do
  begin
    Size := Utf8CodePointLen(@Text[Index], Length(Text) - Index + 1, False);
    Inc(Index, Size);
  end;
  Result := Size > 0;
end;

{ False for half a line. A person may have saved the file, with a byte-order mark, blank lines or no last line break. }
function TLineFile.Take(const Text: string; HasLineBreak: Boolean; Handler: TLineHandler): Boolean;
const
  ByteOrderMark = #$EF#$BB#$BF;
var
  Plain: string;
  Line: TJSONObject;
begin
  Plain := Text;
  if Plain.StartsWith(ByteOrderMark) then
    Delete(Plain, 1, Length(ByteOrderMark));
  if Trim(Plain) = '' then
    Exit(True);
  Line := ParseObject(Trim(Plain));
  Result := Line <> nil;
  try
    { A file that does not even start well is no journal. }
    if not Result and (HasLineBreak or ((FOffset = 0) and (Plain[1] <> AppendMark))) then
      raise EReadError.Create('it is not one JSON object');
    if Result and not IsUtf8(Plain) then
      raise EReadError.Create('it is not in UTF-8');
    if Result then
      Handler(Line, Plain[1] = AppendMark)
    else if FReportedOffset <> FOffset then
      WriteLn(StdErr, 'Line ', FLineNumber, ' of ', FPath, ' is unfinished, and does not count: ', Trim(Plain));
    FReportedOffset := FOffset;
  finally
    Line.Free;
  end;
end;

{ Takes the lines that a line break or the next appended line has ended, and gives their size. }
function TLineFile.TakeFinished(const Text: string; Handler: TLineHandler): SizeInt;
var
  Index: SizeInt;

  procedure TakeUpTo(Last: SizeInt; IsLineBreak: Boolean);
  begin
    Take(Copy(Text, Result + 1, Last - Result), IsLineBreak, Handler);
    Inc(FOffset, Last - Result);
    Inc(FLineNumber, Ord(IsLineBreak));
    Result := Last;
  end;

begin
  Result := 0;
  for Index := 1 to Length(Text) do
    case Text[Index] of
      #10: TakeUpTo(Index, True);
      #13:
        if (Index < Length(Text)) and (Text[Index + 1] <> #10) then
          TakeUpTo(Index, True);
      AppendMark:
        if (Index < Length(Text)) and (Text[Index + 1] = '{') then
          TakeUpTo(Index - 1, False);
    end;
end;

{ A piece at a time, so that a long file needs no more memory than a short one. }
procedure TLineFile.ReadNew(Handler: TLineHandler);
var
  Text: string = '';
  Count: SizeInt;
begin
  try
    repeat
      SetLength(Text, MaxLineBytes);
      Count := FpPRead(FHandle, PChar(Text), Length(Text), FOffset);
      if Count < 0 then
        RaiseLastOSError;
      SetLength(Text, Count);
    until TakeFinished(Text, Handler) = 0;
    if Count = MaxLineBytes then
      raise EReadError.CreateFmt('it is longer than %d bytes', [MaxLineBytes]);
    { Half a line at the very end is looked at again next time: its writer may still be at work. }
    if (Trim(Text) <> '') and Take(Text, False, Handler) then
      Inc(FOffset, Count);
  except
    on EOutOfMemory do
      raise;
    on Error: Exception do
      raise EReadError.CreateFmt('Line %d of %s cannot be read: %s', [FLineNumber, FPath, Error.Message]);
  end;
end;

procedure TLineFile.Add(const Text: string);
begin
  { A short write sets no error of its own. }
  FpSetErrno(ESysENOSPC);
  if FileWrite(FHandle, PChar(Text)^, Length(Text)) <> Length(Text) then
    raise EWriteError.Create(SysErrorMessage(GetLastOSError));
end;

procedure TLineFile.Flush;
begin
  if not FileFlush(FHandle) then
    raise EWriteError.Create(SysErrorMessage(GetLastOSError));
end;

function TLineFile.HasItsName: Boolean;
var
  Own, Named: Stat;
begin
  Own := Default(Stat);
  Named := Default(Stat);
  if (FpFStat(FHandle, Own) <> 0) or ((FpStat(PChar(FPath), Named) <> 0) and (FpGetErrno <> ESysENOENT)) then
    RaiseLastOSError;
  Result := Own.st_ino = Named.st_ino;
end;

end.
