{ Makes seeded random file calls in the folder that its argument names, and prints each result. It runs on Linux too,
  whose results the guest must match. }
program FilesRandom;

{$mode objfpc}{$H+}

uses
  BaseUnix, Classes, SysUtils, Unix;

const
  Steps = 4000;
  Kinds = $F000;

var
  Descriptors: array[0..3] of LongInt = (-1, -1, -1, -1);
  { On a share, a file that has lost its name can no longer be resized. }
  MayResize: Boolean;

function RandomPath: string;
const
  Names: array[0..3] of string = ('a', 'b', 'ç d', 'a');
var
  Depth: Integer;
begin
  Result := Names[Random(4)];
  for Depth := 1 to Random(5) div 2 do
    case Random(8) of
      0: Result := Result + '//' + Names[Random(4)];
      1: Result := Result + '/./' + Names[Random(4)];
      2: Result := Result + '/../' + Names[Random(4)];
    else
      Result := Result + '/' + Names[Random(4)];
    end;
  if Random(12) = 0 then
    Result := Result + '/';
end;

procedure Show(const Call: string; Answer: Int64);
begin
  if Answer < 0 then
    Answer := -FpGetErrno;
  WriteLn(Call, ' = ', Answer);
end;

procedure ShowStatus(const Call: string; Answer: Int64; const Status: TStat);
begin
  Show(Call, Answer);
  if (Answer = 0) and FpS_IsDir(Status.st_mode) then
    WriteLn('  folder ', OctStr(Status.st_mode and not Kinds, 4))
  else if Answer = 0 then
    WriteLn('  mode ', OctStr(Status.st_mode, 6), ' size ', Status.st_size, ' links ', Status.st_nlink);
end;

procedure ShowListing(const Path: string);
var
  Folder: PDir;
  Entry: PDirent;
  Names: TStringList;
begin
  Folder := FpOpenDir(Path);
  Show('list ' + Path, -Ord(Folder = nil));
  if Folder = nil then
    Exit;
  Names := TStringList.Create;
  Names.UseLocale := False;
  Names.Sorted := True;
  repeat
    Entry := FpReadDir(Folder^);
    if Entry <> nil then
      Names.Add(PChar(@Entry^.d_name) + ':' + IntToStr(Entry^.d_type));
  until Entry = nil;
  FpCloseDir(Folder^);
  WriteLn('  ', Names.CommaText);
  Names.Free;
end;

procedure Reopen(var Descriptor: LongInt; const Path: string);
const
  Options: array[0..7] of LongInt = (0, O_CREAT, O_CREAT, O_CREAT or O_EXCL, O_CREAT or O_TRUNC, O_CREAT or O_APPEND,
    O_DIRECTORY, O_NOFOLLOW);
var
  Flags: LongInt;
begin
  FpClose(Descriptor);
  Flags := Options[Random(Length(Options))];
  if Flags and O_TRUNC <> 0 then
    Flags := Flags or O_RDWR
  else
    Flags := Flags or Random(3);
  Descriptor := FpOpen(Path, Flags, &666);
  Show('open ' + Path + ' ' + OctStr(Flags, 6), -Ord(Descriptor < 0));
end;

procedure CallOnNames;
var
  Path, Other: string;
  Status: TStat;
  Target: array[0..99] of Char;
begin
  Path := RandomPath;
  Other := RandomPath;
  Status := Default(TStat);
  case Random(16) of
    0, 1: Show('mkdir ' + Path, FpMkdir(Path, &777));
    2, 3: Show('rmdir ' + Path, FpRmdir(Path));
    4, 5: Show('unlink ' + Path, FpUnlink(Path));
    6, 7: Show('rename ' + Path + ' ' + Other, FpRename(Path, Other));
    8: Show('link ' + Path + ' ' + Other, FpLink(Path, Other));
    9:
      { A target that ends in a slash can make a path wrong in two ways, of which Linux reports the other. }
      if (Pos('..', Other) = 0) and not Other.EndsWith('/') then
        Show('symlink ' + Other + ' ' + Path, FpSymlink(PChar(Other), PChar(Path)));
    10: ShowStatus('stat ' + Path, FpStat(Path, Status), Status);
    11: ShowStatus('lstat ' + Path, FpLStat(Path, Status), Status);
    12: Show('readlink ' + Path, FpReadLink(PChar(Path), @Target, SizeOf(Target)));
    13: Show('chmod ' + Path, FpChmod(Path, &700 or Random(&100)));
    14: Show('access ' + Path, FpAccess(Path, X_OK));
    15: ShowListing(Path);
  end;
end;

procedure CallOnDescriptor(Descriptor: LongInt);
var
  Data: string;
  Status: TStat;
  Count: Int64;
  Index: Integer;
  Digest: QWord;
begin
  Status := Default(TStat);
  if (FpFStat(Descriptor, Status) <> 0) or FpS_IsDir(Status.st_mode) then
    Exit;
  Count := 1 + Random(2 shl Random(13));
  Data := StringOfChar(Chr(1 + Random(255)), Count);
  case Random(7) of
    0, 1: Show('write', FpWrite(Descriptor, PChar(Data), Count));
    2: Show('seek', FpLseek(Descriptor, Count - 100, Random(2)));
    3:
      if MayResize then
        Show('truncate', FpFtruncate(Descriptor, Count));
    4: Show('lock', FpFlock(Descriptor, LOCK_NB or (1 shl Random(2))));
    5, 6:
      begin
        if Random(2) = 0 then
          Count := FpRead(Descriptor, PChar(Data), Count)
        else
          Count := FpPRead(Descriptor, PChar(Data), Count, Random(300));
        Digest := 0;
        for Index := 1 to Count do
          Inc(Digest, Index * Ord(Data[Index]));
        Show('read ' + IntToStr(Digest), Count);
      end;
  end;
end;

var
  Step: Integer;
begin
  ChDir(ParamStr(1));
  MayResize := ParamStr(2) = 'resize';
  FpUmask(&022);
  RandSeed := 1;
  for Step := 1 to Steps do
  begin
    { A tree that is left alone fills up with dead links, on which every call fails alike. }
    if Step mod 200 = 1 then
    begin
      MkDir(IntToStr(Step));
      ChDir(IntToStr(Step));
    end;
    case Random(8) of
      0: Reopen(Descriptors[Random(Length(Descriptors))], RandomPath);
      1..3: CallOnNames;
    else
      CallOnDescriptor(Descriptors[Random(Length(Descriptors))]);
    end;
  end;
  WriteLn('finished');
end.
