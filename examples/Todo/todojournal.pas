{ A file of JSON objects, one a line, that a crash cannot damage. A line is on the disk before Append returns, and a
  line that a crash has cut short was never promised to anybody. }
unit TodoJournal;

{$mode objfpc}{$H+}

interface

uses
  Classes, fpjson;

type
  TLineHandler = procedure(Line: TJSONObject) of object;

  TJournal = class
  strict private
    FPath: string;
    FFile: TFileStream;
    FLineCount: Integer;
  public
    constructor Create(const Path: string);
    { Shows the handler each line, if there is a file. EReadError names the line that could not be taken. }
    procedure Load(Handler: TLineHandler);
    { Puts these lines in place of the old, all or none. It must come before the first Append. }
    procedure Replace(Lines: TJSONArray);
    procedure Append(Line: TJSONObject);
    property LineCount: Integer read FLineCount;
  end;

implementation

uses
  BaseUnix, SysUtils, jsonparser, jsonscanner, Anoa.Json;

procedure WriteDurably(Stream: TFileStream; const Text: RawByteString);
begin
  Stream.WriteBuffer(PChar(Text)^, Length(Text));
  if not FileFlush(Stream.Handle) then
    RaiseLastOSError;
end;

constructor TJournal.Create(const Path: string);
begin
  FPath := Path;
end;

{ A person may have saved the file, with a byte-order mark and any kind of line break. }
function LinesOf(const Path: string): TStringArray;
const
  ByteOrderMark = #$EF#$BB#$BF;
var
  Source: TStringStream;
  Text: string;
begin
  Source := TStringStream.Create('', CP_UTF8);
  try
    Source.LoadFromFile(Path);
    SetString(Text, PChar(Source.Memory), Source.Size);
  finally
    Source.Free;
  end;
  if Text.StartsWith(ByteOrderMark) then
    Delete(Text, 1, Length(ByteOrderMark));
  Result := Text.Replace(#13#10, #10).Replace(#13, #10).Split([#10]);
end;

{ GetJSON alone would drop what follows the first value, and the next Replace would lose it for good. }
function IsOneValue(const Text: string): Boolean;
var
  Parser: TJSONParser;
begin
  Parser := TJSONParser.Create(Text, [joUTF8, joStrict]);
  try
    Parser.Parse.Free;
    Result := True;
  except
    Result := False;
  end;
  Parser.Free;
end;

procedure TakeLine(const Text: string; Handler: TLineHandler);
var
  Line: TJSONData;
begin
  if string(UnicodeString(Text)) <> Text then
    raise EReadError.Create('it is not in UTF-8');
  if not IsOneValue(Text) or not Text.StartsWith('{') then
    raise EReadError.Create('it is not one JSON object');
  Line := GetJSON(Text);
  try
    Handler(TJSONObject(Line));
  finally
    Line.Free;
  end;
end;

procedure TJournal.Load(Handler: TLineHandler);
var
  Lines: TStringArray;
  Index: Integer;
begin
  if not FileExists(FPath) then
    Exit;
  Lines := LinesOf(FPath);
  for Index := 0 to High(Lines) do
    try
      if Trim(Lines[Index]) = '' then
        Continue;
      { Only the last line can be one that a crash cut short, and only Append writes such a line. }
      if (Index = High(Lines)) and (Index > 0) and not IsOneValue(Lines[Index]) then
        WriteLn(StdErr, 'The unfinished last line of ', FPath, ' is dropped: ', Lines[Index])
      else
        TakeLine(Trim(Lines[Index]), Handler);
    except
      on Error: Exception do
        raise EReadError.CreateFmt('Line %d of %s cannot be read: %s', [Index + 1, FPath, Error.Message]);
    end;
end;

procedure TJournal.Replace(Lines: TJSONArray);
var
  Fresh: TFileStream;
  Text: TStringList;
  Line: TJSONEnum;
  Folder: THandle;
begin
  Text := nil;
  Fresh := TFileStream.Create(FPath + '.new', fmCreate);
  try
    Text := TStringList.Create;
    for Line in Lines do
      Text.Add(Line.Value.AsJSON);
    WriteDurably(Fresh, Text.Text);
    if not RenameFile(FPath + '.new', FPath) then
      RaiseLastOSError;
    FFile.Free;
    FFile := Fresh;
    Fresh := nil;
  finally
    Fresh.Free;
    Text.Free;
  end;
  FLineCount := Lines.Count;
  { The new name is part of the folder, which needs a flush of its own. }
  Folder := FpOpen(PChar(ExtractFileDir(FPath)), O_RDONLY, 0);
  FileFlush(Folder);
  FileClose(Folder);
end;

procedure TJournal.Append(Line: TJSONObject);
var
  Before: Int64;
begin
  Before := FFile.Position;
  try
    WriteDurably(FFile, Line.AsJSON + #10);
  except
    { On a full disk, half a line must not stay in front of the next. }
    FFile.Position := Before;
    FFile.Size := Before;
    raise;
  end;
  Inc(FLineCount);
end;

end.
