{ A file of JSON objects, one a line, that a crash cannot damage. A line is on the disk before Append returns, and a
  line that a crash has cut short was never promised to anybody. }
unit TodoJournal;

{$mode objfpc}{$H+}

interface

uses
  Classes, fpjson;

type
  TJournal = class
  strict private
    FPath: string;
    FFile: TFileStream;
    FLineCount: Integer;
  public
    constructor Create(const Path: string);
    { Empty if there is no file yet. The caller frees it. }
    function Load: TJSONArray;
    { Puts these lines in place of the old, all or none. It must come before the first Append. }
    procedure Replace(Lines: TJSONArray);
    procedure Append(Line: TJSONObject);
    property LineCount: Integer read FLineCount;
  end;

implementation

uses
  BaseUnix, SysUtils, Anoa.Json;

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

function TJournal.Load: TJSONArray;
var
  Lines: TStringArray;
  Source: TStringStream;
  Index: Integer;
begin
  Result := TJSONArray.Create;
  if not FileExists(FPath) then
    Exit;
  Source := TStringStream.Create('', CP_UTF8);
  try
    Source.LoadFromFile(FPath);
    Lines := Source.DataString.Split([#10]);
  finally
    Source.Free;
  end;
  for Index := 0 to High(Lines) do
    try
      if Trim(Lines[Index]) <> '' then
        Result.Add(GetJSON(Lines[Index]) as TJSONObject);
    except
      { Only the last line can be one that a crash cut short, and only Append writes such a line. }
      if (Index < High(Lines)) or (Index = 0) then
        raise EReadError.CreateFmt('Line %d of %s is damaged', [Index + 1, FPath]);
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
