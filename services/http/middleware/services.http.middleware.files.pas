{ Serves the files of a folder, a piece at a time, and nothing outside it. }
unit Services.Http.Middleware.Files;

{$include anoa.inc}

interface

uses
  Services.Http.Core.Application;

procedure AddFiles(Application: TApplication; const Prefix, Folder: string);

implementation

uses
  BaseUnix, SysUtils, Anoa.Guest, Services.Http.Core.Dates, Services.Http.Core.Output, Services.Http.Core.Request,
  Services.Http.Core.Response, Services.Http.Core.Types, Services.Http.Middleware.MediaTypes,
  Services.Http.Middleware.Ranges, Services.Text;

type
  TFolder = class
    { Without a slash at its end. }
    Root: string;
    function Resolve(const Name: string; out Path: string; out Info: TStat): Boolean;
    procedure Serve(Request: THttpRequest; Response: THttpResponse);
  end;

{ Each file has one path, so that no other spelling gets round middleware. }
function IsPlain(const Name: string): Boolean;
var
  Bounded: string;
begin
  Bounded := '/' + Name + '/';
  Result := (Pos('//', '/' + Name) = 0) and (Pos('/./', Bounded) = 0) and (Pos('/../', Bounded) = 0) and
    (Pos(#0, Name) = 0);
end;

{ Follows symbolic links itself, to refuse those that lead out of the folder. }
function TFolder.Resolve(const Name: string; out Path: string; out Info: TStat): Boolean;
const
  MaxLinks = 16;
var
  Pending, Step, Target: string;
  Rest: TSpan;
  Links: Integer;
begin
  Path := Root;
  Pending := Name;
  Rest := SpanOf(Pending);
  Links := 0;
  Info := Default(TStat);
  while Rest.Count > 0 do
  begin
    Step := Rest.Take('/').Text;
    if (Step = '') or (Step = '.') then
      Continue;
    if Step = '..' then
    begin
      if Path = Root then
        Exit(False);
      SetLength(Path, LastDelimiter('/', Path) - 1);
    end
    else if FpLStat(PChar(Path + '/' + Step), @Info) <> 0 then
      Exit(False)
    else if not FpS_ISLNK(Info.st_mode) then
      Path := Path + '/' + Step
    else
    begin
      Inc(Links);
      Target := FpReadLink(Path + '/' + Step);
      if (Target = '') or (Target[1] = '/') or (Links > MaxLinks) then
        Exit(False);
      Pending := Target + '/' + Rest.Text;
      Rest := SpanOf(Pending);
    end;
  end;
  Result := FpStat(PChar(Path + Copy('/', 1, Ord(Path = Root))), Info) = 0;
end;

procedure SendPart(Response: THttpResponse; Handle: THandle; First, Count: Int64);
var
  Piece: string;
  Got: TSpan;
  Output: POutput;
begin
  Output := TServedResponse(Response).Output;
  Response.Header('Content-Length', IntToStr(Count));
  if FileSeek(Handle, First, fsFromBeginning) <> First then
    RaiseLastOSError;
  { Before the head goes out, while a lack of memory can still be answered. }
  Piece := '';
  if Count < 4 * PieceBytes then
    SetLength(Piece, Count)
  else
    SetLength(Piece, 4 * PieceBytes);
  Output^.Flush;
  Got.Start := PChar(Piece);
  while (Count > 0) and Output^.Wanted do
  begin
    Got.Count := FileRead(Handle, Got.Start^, Length(Piece));
    if Got.Count < 0 then
      RaiseLastOSError;
    if Got.Count = 0 then
      Exit;
    Output^.Stream(Got);
    Dec(Count, Got.Count);
  end;
end;

procedure SendFile(Request: THttpRequest; Response: THttpResponse; Handle: THandle; const MediaType: string);
var
  Info: TStat;
  Tag, Modified, Condition, Range: string;
  First, Count: Int64;
begin
  Info := Default(TStat);
  if FpFStat(Handle, Info) <> 0 then
    RaiseLastOSError;
  Tag := '"' + IntToHex(Info.st_size, 1) + '-' + IntToHex(Int64(Info.st_mtime), 1) + '-' +
    IntToHex(Int64(Info.st_mtime_nsec), 1) + '"';
  Modified := HttpDate(Int64(Info.st_mtime));
  Response.Header('ETag', Tag).Header('Last-Modified', Modified).Header('Accept-Ranges', 'bytes');
  Condition := Request.Headers['If-Match'];
  if (Condition <> '') and (Condition <> '*') and not SpanOf(Condition).Lists(Tag) then
    raise EHttpError.Create(PreconditionFailed, 'The file has changed');
  Condition := Request.Headers['If-None-Match'];
  if ListsTag(Condition, Tag) or ((Condition = '') and (Request.Headers['If-Modified-Since'] = Modified)) then
  begin
    Response.Status(NotModified);
    Exit;
  end;
  Condition := Request.Headers['If-Range'];
  Range := '';
  if (Condition = '') or (Condition = Tag) or (Condition = Modified) then
    Range := Request.Headers['Range'];
  case ChooseRange(Range, Info.st_size, First, Count) of
    PartOfFile:
      Response.Status(PartialContent).Header('Content-Range',
        'bytes ' + IntToStr(First) + '-' + IntToStr(First + Count - 1) + '/' + IntToStr(Info.st_size));
    BeyondFile:
      begin
        Response.Status(RangeNotSatisfiable).Header('Content-Range', 'bytes */' + IntToStr(Info.st_size));
        Exit;
      end;
  end;
  Response.Header('Content-Type', MediaType).Header('X-Content-Type-Options', 'nosniff');
  SendPart(Response, Handle, First, Count);
end;

procedure TFolder.Serve(Request: THttpRequest; Response: THttpResponse);
var
  Name, Path, Sent: string;
  Info: TStat;
  Handle: THandle;
begin
  Name := Request.Params['*'];
  Sent := TServedRequest(Request).Head^.Path.Text;
  if Sent[Length(Sent)] = '/' then
    Name := Name + 'index.html';
  if not IsPlain(Name) or (Pos('%2F', UpperCase(Sent)) > 0) or not Resolve(Name, Path, Info) or
    not (FpS_ISREG(Info.st_mode) or (FpS_ISDIR(Info.st_mode) and (Sent[Length(Sent)] <> '/'))) then
    raise EHttpError.Create(NotFound, 'Not Found');
  if FpS_ISDIR(Info.st_mode) then
  begin
    { Links in the folder's page are relative to its slash. }
    Response.Redirect(Sent + '/' + Copy(Request.Target, Pos('?', Request.Target + '?'), MaxInt), MovedPermanently);
    Exit;
  end;
  { FileOpen would take a lock, and fail while the program writes the file. }
  Handle := FpOpen(PChar(Path), O_RDONLY, 0);
  if Handle < 0 then
    case FpGetErrno of
      ESysENOENT, ESysEACCES: raise EHttpError.Create(NotFound, 'Not Found');
      ESysEMFILE, ESysENFILE, ESysENOMEM:
        begin
          ReportShortage;
          Response.Header('Retry-After', '1');
          raise EHttpError.Create(ServiceUnavailable, 'Too many files are open');
        end;
    else
      RaiseLastOSError;
    end;
  try
    SendFile(Request, Response, Handle, MediaTypeOf(Name));
  finally
    FileClose(Handle);
  end;
end;

procedure AddFiles(Application: TApplication; const Prefix, Folder: string);
var
  Served: TFolder;
  Base: string;
begin
  if not DirectoryExists(Folder) then
    raise EDirectoryNotFoundException.Create('Http.Files: the guest has no folder "' + Folder +
      '"; give it one with --embed or -v');
  Served := TFolder.Create;
  Served.Root := ExcludeTrailingPathDelimiter(ExpandFileName(Folder));
  Base := ExcludeTrailingPathDelimiter(Prefix);
  Application.AddEndpoint('GET', Base + '/*', nil, @Served.Serve);
  if (Base <> '') and (Application.Router.Find(SpanOf('GET'), SpanOf(Base)) = nil) then
    Application.AddEndpoint('GET', Base, nil, @Served.Serve);
end;

end.
