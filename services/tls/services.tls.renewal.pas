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
    FPaths: array of string;
    { The stamps of the files that are in use, and of those that the last look found. }
    FTaken, FSeen: string;
    FLooksUntilRetry: Integer;
    FComplaint: string;
    { It changes with any of the files. }
    function Stamp: string;
    function ReadFiles: TPemFiles;
    procedure Renew;
    procedure Look;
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
  BaseUnix, SysUtils, Anoa.Guest;

const
  LookIntervalMs = 1000;
  { Bad files are tried again at times, since a certificate may only have been too new. }
  LooksBetweenRetries = 60;

procedure Say(const Text: string);
begin
  WriteLn(StdErr, 'tls: ', Text);
  Flush(StdErr);
end;

constructor TRenewable.Create(const Paths: array of string);
var
  Path: string;
begin
  InitCriticalSection(FLock);
  ForbidIfIsolated('Loading a certificate');
  for Path in Paths do
    Insert(Path, FPaths, Length(FPaths));
  FSeen := Stamp;
  FTaken := FSeen;
  Take(ReadFiles);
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

function TRenewable.Stamp: string;
var
  Path: string;
  Status: Stat;
begin
  Result := '';
  for Path in FPaths do
  begin
    Status := Default(Stat);
    FpStat(Path, Status);
    Result := Result + Format('%u %d %u.%u %u.%u;', [Status.st_ino, Status.st_size, Status.st_mtime,
      Status.st_mtime_nsec, Status.st_ctime, Status.st_ctime_nsec]);
  end;
end;

function TRenewable.ReadFiles: TPemFiles;
var
  Index: SizeInt;
begin
  Result := nil;
  SetLength(Result, Length(FPaths));
  for Index := 0 to High(Result) do
    Result[Index] := TPemFile.Read(FPaths[Index]);
end;

procedure TRenewable.Renew;
var
  Files: TPemFiles;
begin
  FLooksUntilRetry := LooksBetweenRetries;
  try
    Files := ReadFiles;
    if Stamp <> FSeen then
      Exit;
    Take(Files);
    FTaken := FSeen;
    FComplaint := '';
    Say('took the renewed ' + FPaths[0]);
  except
    on Failure: Exception do
      if Failure.Message <> FComplaint then
      begin
        FComplaint := Failure.Message;
        Say('kept the former ' + FPaths[0] + ': ' + FComplaint);
      end;
  end;
end;

{ Two looks must agree, since a chain that is half written may well be a valid one. }
procedure TRenewable.Look;
var
  Before: string;
begin
  if MemoryIsShort then
    Exit;
  Tick;
  Before := FSeen;
  FSeen := Stamp;
  if FSeen <> Before then
    FLooksUntilRetry := 0
  else if FLooksUntilRetry > 0 then
    Dec(FLooksUntilRetry)
  else if FSeen <> FTaken then
    Renew;
end;

end.
