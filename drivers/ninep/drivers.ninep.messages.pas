{ Messages of 9P2000.L, the protocol of shared folders: a size, a kind and a tag, then little-endian numbers and
  counted strings. A request and its reply lie one after the other in one buffer. }
unit Drivers.NineP.Messages;

{$include kernel.inc}

interface

uses
  Kernel.Base.Errno;

type
  { A reply's number is one more than its request's. }
  TRequestKind = (StatFsRequest = 8, OpenRequest = 12, CreateRequest = 14, SymlinkRequest = 16, ReadLinkRequest = 22,
    GetAttrRequest = 24, SetAttrRequest = 26, ReadDirRequest = 40, FsyncRequest = 50, LinkRequest = 70,
    MakeDirRequest = 72, RenameRequest = 74, UnlinkRequest = 76, VersionRequest = 100, AttachRequest = 104,
    WalkRequest = 110, ReadRequest = 116, WriteRequest = 118, ClunkRequest = 120);

  TNinePMessage = record
  strict private
    FBuffer: PByte;
    FKind: TRequestKind;
    FPosition, FLimit: SizeInt;
    FAnswer: TResult;
    function GetNumber(Size: SizeInt): QWord;
  public
    procedure BeginRequest(Buffer: PByte; Kind: TRequestKind; Tag: Word);
    { The caller sees to it that the buffer has room. }
    procedure PutBytes(const Data; Count: SizeInt);
    { Gives the place for bytes that the caller fills in. }
    function PutRoom(Count: SizeInt): PByte;
    procedure Put16(Value: Word);
    procedure Put32(Value: DWord);
    procedure Put64(Value: QWord);
    procedure PutText(Text: PChar; Count: SizeInt);
    procedure PutName(const Name: string);
    { Gives the request's size, which is where the reply starts. }
    function EndRequest: SizeInt;

    procedure BeginReply(Received: SizeInt);
    { Once the reply has failed or run out, these give nil, zeroes or an empty name. }
    function GetBytes(Count: SizeInt): PByte;
    function Get8: Byte;
    function Get16: Word;
    function Get32: DWord;
    function Get64: QWord;
    function GetName: string;
    function Remaining: SizeInt;
    { For a reply that makes no sense. The first failure stands. }
    procedure Reject;
    { Success, the server's error, or -EIO. }
    property Answer: TResult read FAnswer;
  end;

implementation

const
  ErrorReply = 7;
  MaxErrorNumber = 4095;

procedure TNinePMessage.BeginRequest(Buffer: PByte; Kind: TRequestKind; Tag: Word);
var
  Number: Byte;
begin
  FBuffer := Buffer;
  FKind := Kind;
  FAnswer := Success;
  FPosition := SizeOf(DWord);
  Number := Ord(Kind);
  PutBytes(Number, SizeOf(Number));
  Put16(Tag);
end;

function TNinePMessage.PutRoom(Count: SizeInt): PByte;
begin
  Result := FBuffer + FPosition;
  Inc(FPosition, Count);
end;

procedure TNinePMessage.PutBytes(const Data; Count: SizeInt);
begin
  Move(Data, PutRoom(Count)^, Count);
end;

procedure TNinePMessage.Put16(Value: Word);
begin
  PutBytes(Value, SizeOf(Value));
end;

procedure TNinePMessage.Put32(Value: DWord);
begin
  PutBytes(Value, SizeOf(Value));
end;

procedure TNinePMessage.Put64(Value: QWord);
begin
  PutBytes(Value, SizeOf(Value));
end;

procedure TNinePMessage.PutText(Text: PChar; Count: SizeInt);
begin
  Put16(Count);
  PutBytes(Text^, Count);
end;

procedure TNinePMessage.PutName(const Name: string);
begin
  PutText(@Name[1], Length(Name));
end;

function TNinePMessage.EndRequest: SizeInt;
begin
  PDWord(FBuffer)^ := FPosition;
  Result := FPosition;
end;

procedure TNinePMessage.BeginReply(Received: SizeInt);
var
  Start, Size, Number: SizeInt;
begin
  Start := FPosition;
  FLimit := Start + Received;
  Size := Get32;
  if Size > Received then
    Reject;
  FLimit := Start + Size;
  Number := Get8;
  Get16;
  if Number = Ord(FKind) + 1 then
    Exit;
  if Number = ErrorReply then
  begin
    Number := Get32;
    if (Number > 0) and (Number <= MaxErrorNumber) then
      FAnswer := -Number;
  end;
  Reject;
end;

procedure TNinePMessage.Reject;
begin
  if FAnswer = Success then
    FAnswer := -EIO;
end;

function TNinePMessage.Remaining: SizeInt;
begin
  if FAnswer <> Success then
    Exit(0);
  Result := FLimit - FPosition;
end;

function TNinePMessage.GetBytes(Count: SizeInt): PByte;
begin
  if Count > Remaining then
    Reject;
  if FAnswer <> Success then
    Exit(nil);
  Result := FBuffer + FPosition;
  Inc(FPosition, Count);
end;

function TNinePMessage.GetNumber(Size: SizeInt): QWord;
var
  Data: PByte;
begin
  Result := 0;
  Data := GetBytes(Size);
  if Data <> nil then
    Move(Data^, Result, Size);
end;

function TNinePMessage.Get8: Byte;
begin
  Result := GetNumber(SizeOf(Result));
end;

function TNinePMessage.Get16: Word;
begin
  Result := GetNumber(SizeOf(Result));
end;

function TNinePMessage.Get32: DWord;
begin
  Result := GetNumber(SizeOf(Result));
end;

function TNinePMessage.Get64: QWord;
begin
  Result := GetNumber(SizeOf(Result));
end;

function TNinePMessage.GetName: string;
var
  Count: SizeInt;
  Data: PByte;
begin
  Result := '';
  Count := Get16;
  if Count > High(Result) then
    Reject;
  Data := GetBytes(Count);
  if Data <> nil then
    SetString(Result, PChar(Data), Count);
end;

end.
