{ Something that is made from files, and made again when they have changed. Bad ones leave it as it is. }
unit Services.Tls.Renewal;

{$include anoa.inc}

interface

uses
  Anoa.Service, Services.Tls.Pem;

type
  TPemFiles = array of TPemFile;

  { It lasts as long as the program. }
  TRenewable = class abstract
  strict private
    FTimer: TServiceTimer;
    { What is in use, and what the last look found. }
    FTaken, FSeen: TPemFiles;
    FLooksUntilRetry: Integer;
    FComplaint: string;
    procedure Look;
    procedure Consider(const Files: TPemFiles);
  strict protected
    { Held for as long as it takes to exchange what was made, or to get a reference to it. }
    FLock: TRTLCriticalSection;
    { Raises an exception if the files are bad, and then changes nothing. }
    procedure Take(const Files: TPemFiles); virtual; abstract;
    { With each look. }
    procedure Tick; virtual;
  public
    constructor Create(const Paths: array of string);
    destructor Destroy; override;
  end;

implementation

uses
  SysUtils, Anoa.Guest;

const
  LookIntervalMs = 1000;
  { Bad files are tried again at times, since a certificate may only have been too new. }
  LooksBetweenRetries = 60;

function SameFiles(const A, B: TPemFiles): Boolean;
var
  Index: SizeInt;
begin
  Result := True;
  for Index := 0 to High(A) do
    Result := Result and (A[Index].Bytes = B[Index].Bytes);
end;

procedure Say(const Text: string);
begin
  WriteLn(StdErr, 'tls: ', Text);
  Flush(StdErr);
end;

constructor TRenewable.Create(const Paths: array of string);
var
  Index: SizeInt;
begin
  InitCriticalSection(FLock);
  ForbidIfIsolated('Loading a certificate');
  SetLength(FTaken, Length(Paths));
  for Index := 0 to High(Paths) do
    FTaken[Index] := TPemFile.Read(Paths[Index]);
  Take(FTaken);
  FSeen := FTaken;
  FTimer := TServiceTimer.Create(@Look);
  FTimer.Every(LookIntervalMs);
end;

destructor TRenewable.Destroy;
begin
  FTimer.Free;
  DoneCriticalSection(FLock);
  inherited Destroy;
end;

procedure TRenewable.Tick;
begin
end;

{ Two looks must agree, since a chain that is half written may well be a valid one. }
procedure TRenewable.Consider(const Files: TPemFiles);
begin
  if not SameFiles(Files, FSeen) then
  begin
    FSeen := Files;
    FLooksUntilRetry := 0;
  end
  else if SameFiles(Files, FTaken) then
    FComplaint := ''
  else if FLooksUntilRetry > 0 then
    Dec(FLooksUntilRetry)
  else
  begin
    FLooksUntilRetry := LooksBetweenRetries;
    Take(Files);
    FTaken := Files;
    Say('took the renewed ' + Files[0].Path);
  end;
end;

procedure TRenewable.Look;
var
  Files: TPemFiles = nil;
  Index: SizeInt;
begin
  if MemoryIsShort then
    Exit;
  Tick;
  try
    SetLength(Files, Length(FTaken));
    for Index := 0 to High(Files) do
      Files[Index] := TPemFile.Read(FTaken[Index].Path);
    Consider(Files);
  except
    on Failure: Exception do
      if Failure.Message <> FComplaint then
      begin
        FComplaint := Failure.Message;
        Say('kept the former ' + FTaken[0].Path + ': ' + FComplaint);
      end;
  end;
end;

end.
