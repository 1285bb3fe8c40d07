{ State that is kept as a file of changes. A change counts once it is on the disk, and starting writes nothing.

  Two guests may share the file, as during a deploy, although they cannot lock it. They take turns instead. Each reads
  up to the end, appends its line with the number of the next turn, and reads again. The first line with that number
  counts, for every reader. A guest whose line came second thinks again. Nobody waits for anybody, so a guest may
  stall or die at any moment.

  Compacting is a turn too. The guest writes the state to a new file, and then appends a seal that names it. Whoever
  reads the seal renames that file over the journal, which can succeed only once. }
unit TodoJournal;

{$mode objfpc}{$H+}

interface

uses
  fpjson, TodoLines;

type
  TJournal = class abstract
  strict private
    FPath: string;
    FFile: TLineFile;
    { Tells this guest's lines from another's. }
    FWriter: Int64;
    FTurn: Int64;
    FWonTurn: Boolean;
    { The files that the last seal named, and the last that this guest has acted on. }
    FSuccessor, FFollowed: string;
    FLineCount, FTurnsBeforeCompacting: Integer;
    function SuccessorOf(Turn, Writer: Int64): string;
    function ForNextTurn(Line: TJSONObject): string;
    procedure Take(Line: TJSONObject; Appended: Boolean);
    procedure RemoveLeftovers;
    procedure WriteSuccessor;
  protected
    { The state is empty before the first line, and changes only through Apply. }
    procedure Clear; virtual; abstract;
    procedure Apply(Line: TJSONObject); virtual; abstract;
    { The fewest lines that give the present state. The journal frees them. }
    function StateLineCount: Integer; virtual; abstract;
    function StateLine(Index: Integer): TJSONObject; virtual; abstract;

    { Applies what others have written meanwhile. }
    procedure CatchUp;
    { After CatchUp: saves the line, applies it and frees it. False if another guest took the turn. }
    function TryAppend(Line: TJSONObject): Boolean;
    procedure CompactIfDue;
  public
    constructor Create(const Path: string);
  end;

implementation

uses
  BaseUnix, Classes, SysUtils;

constructor TJournal.Create(const Path: string);
var
  Unique: TGuid;
begin
  FPath := Path;
  CreateGUID(Unique);
  FWriter := Int64(Unique.D1) shl 16 + Unique.D2;
  CatchUp;
end;

function TJournal.SuccessorOf(Turn, Writer: Int64): string;
begin
  Result := Format('%s.%d-%d.new', [FPath, Turn, Writer]);
end;

{ Frees the line. }
function TJournal.ForNextTurn(Line: TJSONObject): string;
begin
  try
    Line.Add('turn', FTurn + 1);
    Line.Add('by', FWriter);
    Result := AppendMark + Line.AsJSON + #10;
  finally
    Line.Free;
  end;
end;

{ A line that no guest appended for a turn always counts: a part of a compacted file, or one that a person wrote. }
procedure TJournal.Take(Line: TJSONObject; Appended: Boolean);
var
  Turn, Writer: Int64;
  HasTurn: Boolean;
begin
  Turn := Line.Get('turn', Int64(0));
  Writer := Line.Get('by', Int64(0));
  HasTurn := Appended and (Turn > 0);
  if HasTurn and (Turn <= FTurn) then
    WriteLn(StdErr, 'Line ', FFile.LineNumber, ' of ', FPath, ' came too late for its turn, and does not count')
  else if Line.Get('sealed', False) then
    FSuccessor := SuccessorOf(Turn, Writer)
  else
    Apply(Line);
  if HasTurn and (Turn > FTurn) then
  begin
    FTurn := Turn;
    FWonTurn := FWonTurn or (Writer = FWriter);
  end;
  Inc(FLineCount);
end;

procedure TJournal.CatchUp;
begin
  repeat
    if FFile = nil then
    begin
      Clear;
      FTurn := 0;
      FLineCount := 0;
      FFile := TLineFile.Create(FPath);
    end;
    FFile.ReadNew(@Take);
    if (FSuccessor = FFollowed) and FFile.HasItsName then
      Exit;
    { If it is gone, another guest has renamed it, or has removed it and the old file stays in use. }
    if (FSuccessor <> FFollowed) and not RenameFile(FSuccessor, FPath) and (GetLastOSError <> ESysENOENT) then
      RaiseLastOSError;
    FFollowed := FSuccessor;
    FreeAndNil(FFile);
  until False;
end;

function TJournal.TryAppend(Line: TJSONObject): Boolean;
var
  Turn: Int64;
  Failure: string = 'something else has changed the file';
  HasItsName: Boolean;
begin
  Turn := FTurn + 1;
  FWonTurn := False;
  try
    FFile.Add(ForNextTurn(Line));
  except
    { The file decides: a line that lacks only its line break counts. }
    on Error: EWriteError do
      Failure := Error.Message;
  end;
  FFile.Flush;
  HasItsName := FFile.HasItsName;
  FFile.ReadNew(@Take);
  if (FTurn < Turn) or (not HasItsName and (FSuccessor = FFollowed)) then
    raise EWriteError.Create(Failure);
  Result := FWonTurn;
end;

{ Of guests that died while they compacted. If one still lives, its attempt merely comes to nothing. }
procedure TJournal.RemoveLeftovers;
var
  Found: TSearchRec;
begin
  if FindFirst(FPath + '.*-*.new', faAnyFile, Found) = 0 then
    repeat
      DeleteFile(ExtractFilePath(FPath) + Found.Name);
    until FindNext(Found) <> 0;
  FindClose(Found);
end;

procedure TJournal.WriteSuccessor;
var
  Successor: TLineFile;
  Text: string;
  Index: Integer;
  Line: TJSONObject;
begin
  Successor := TLineFile.Create(SuccessorOf(FTurn + 1, FWriter));
  try
    Text := ForNextTurn(StateLine(0));
    for Index := 1 to StateLineCount - 1 do
    begin
      if Length(Text) > MaxLineBytes then
      begin
        Successor.Add(Text);
        Text := '';
      end;
      Line := StateLine(Index);
      try
        Text := Text + Line.AsJSON + #10;
      finally
        Line.Free;
      end;
    end;
    Successor.Add(Text);
    Successor.Flush;
  finally
    Successor.Free;
  end;
end;

{ Without room for a second file the journal just grows on. }
procedure TJournal.CompactIfDue;
const
  Slack = 100;
var
  Successor: string;
begin
  if FTurnsBeforeCompacting > 0 then
    Dec(FTurnsBeforeCompacting);
  if (FTurnsBeforeCompacting > 0) or (FLineCount <= 2 * StateLineCount + Slack) then
    Exit;
  FTurnsBeforeCompacting := Slack;
  Successor := SuccessorOf(FTurn + 1, FWriter);
  try
    RemoveLeftovers;
    WriteSuccessor;
    TryAppend(TJSONObject.Create(['sealed', True]));
  except
    on Error: Exception do
      WriteLn(StdErr, FPath, ' is not compacted this time: ', Error.Message);
  end;
  CatchUp;
  DeleteFile(Successor);
end;

end.
