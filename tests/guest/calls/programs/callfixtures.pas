{ What the calls of BadCalls work on: a file, a folder, a link, a pipe, devices and sockets. It runs on Linux too. }
unit CallFixtures;

{$mode objfpc}{$H+}{$assertions on}

interface

uses
  Sockets;

type
  TFixture = (DataFile, AppendedFile, Folder, PipeReader, PipeWriter, ZeroDevice, RandomDevice, UuidFile, ConsoleDevice,
    Listener, Client, Server, Caller, FreshSocket, Datagrams);

const
  FileSize = 300000;
  { What waits in the pipe, in the server's socket, and as a datagram. }
  WaitingBytes = 1000;

var
  Root: string;
  Descriptors: array[TFixture] of LongInt;
  ListenerAddress, DatagramAddress: TInetSockAddr;

procedure OpenFixtures(WithSockets: Boolean);
{ Fails unless everything is as OpenFixtures left it. It uses the fixtures up. }
procedure CheckFixtures;
procedure CloseFixtures;
procedure MakeRoot(const Path: string);
procedure RemoveRoot;

implementation

uses
  BaseUnix, Syscall, SysUtils;

const
  Position = 7;
  Modified = 1000000000;

var
  HasSockets: Boolean;
  FirstFree: LongInt;

function Pattern(Count: SizeInt): string;
var
  Index: SizeInt;
begin
  Result := StringOfChar(' ', Count);
  for Index := 0 to Count - 1 do
    PByte(Result)[Index] := Index mod 251;
end;

function Take(Fixture: TFixture; Count: SizeInt): string;
begin
  Result := StringOfChar(' ', Count);
  Count := FpRead(Descriptors[Fixture], PChar(Result), Count);
  Assert(Count >= 0);
  SetLength(Result, Count);
end;

procedure Give(Fixture: TFixture; const Bytes: string);
begin
  Assert(FpWrite(Descriptors[Fixture], PChar(Bytes), Length(Bytes)) = Length(Bytes));
end;

function LowestFreeDescriptor: LongInt;
begin
  Result := FpDup(StdInputHandle);
  FpClose(Result);
end;

function FileIsIntact: Boolean;
var
  Status: TStat;
begin
  Status := Default(TStat);
  Result := (FpStat(Root + '/file', Status) = 0) and (Status.st_size = FileSize) and (Status.st_mtime = Modified) and
    (Status.st_mode and &777 = &644) and (Status.st_nlink = 1);
end;

procedure MakeRoot(const Path: string);
begin
  Root := Path + '/calls';
  Assert(FpMkdir(Root, &755) = 0);
end;

procedure RemoveRoot;
begin
  FpUnlink(Root + '/file');
  FpUnlink(Root + '/link');
  FpRmdir(Root + '/folder');
  Assert(FpRmdir(Root) = 0);
end;

{ The file is large, so it is written only when it has changed. }
procedure MakeNames;
const
  Times: TUTimBuf = (actime: Modified; modtime: Modified);
begin
  if not FileIsIntact then
  begin
    Descriptors[DataFile] := FpOpen(Root + '/file', O_WRONLY or O_CREAT or O_TRUNC, &644);
    Give(DataFile, Pattern(FileSize));
    FpClose(Descriptors[DataFile]);
    FpChmod(Root + '/file', &644);
    FpUtime(Root + '/file', @Times);
  end;
  FpMkdir(Root + '/folder', &755);
  FpSymlink('a target that does not exist', PChar(Root + '/link'));
end;

{ Closing it resets its connection, so that nothing lingers. }
function NewSocket(Kind: LongInt): LongInt;
const
  Abortive: TLinger = (l_onoff: 1; l_linger: 0);
begin
  Result := FpSocket(AF_INET, Kind, 0);
  Assert(FpSetSockOpt(Result, SOL_SOCKET, SO_LINGER, @Abortive, SizeOf(Abortive)) = 0);
end;

function BoundSocket(Kind: LongInt; out Address: TInetSockAddr): LongInt;
var
  Size: TSockLen = SizeOf(TInetSockAddr);
begin
  Result := NewSocket(Kind);
  Address := Default(TInetSockAddr);
  Address.sin_family := AF_INET;
  Address.sin_addr := StrToNetAddr('127.0.0.1');
  Assert((FpBind(Result, @Address, Size) = 0) and (FpGetSockName(Result, @Address, @Size) = 0));
end;

function Connected: LongInt;
begin
  Result := NewSocket(SOCK_STREAM);
  Assert(FpConnect(Result, @ListenerAddress, SizeOf(ListenerAddress)) = 0);
end;

function IsReadable(Fixture: TFixture; TimeoutMs: LongInt): Boolean;
var
  Request: TPollFd;
begin
  Request.fd := Descriptors[Fixture];
  Request.events := POLLIN;
  Result := FpPoll(@Request, 1, TimeoutMs) = 1;
end;

procedure OpenSockets;
begin
  Descriptors[Listener] := BoundSocket(SOCK_STREAM, ListenerAddress);
  Assert(FpListen(Descriptors[Listener], 8) = 0);
  Descriptors[Client] := Connected;
  Descriptors[Server] := FpAccept(Descriptors[Listener], nil, nil);
  Descriptors[Caller] := Connected;
  Descriptors[FreshSocket] := NewSocket(SOCK_STREAM);
  Descriptors[Datagrams] := BoundSocket(SOCK_DGRAM, DatagramAddress);
  Assert(FpConnect(Descriptors[Datagrams], @DatagramAddress, SizeOf(DatagramAddress)) = 0);
  Give(Client, Pattern(WaitingBytes));
  Give(Datagrams, Pattern(WaitingBytes));
  Assert(IsReadable(Server, -1) and IsReadable(Datagrams, -1) and IsReadable(Listener, -1));
end;

procedure OpenFixtures(WithSockets: Boolean);
var
  Fixture: TFixture;
begin
  for Fixture in TFixture do
    Descriptors[Fixture] := -1;
  MakeNames;
  Descriptors[DataFile] := FpOpen(Root + '/file', O_RDWR, 0);
  Assert(FpLseek(Descriptors[DataFile], Position, SEEK_SET) = Position);
  Descriptors[AppendedFile] := FpOpen(Root + '/file', O_WRONLY or O_APPEND, 0);
  Descriptors[Folder] := FpOpen(Root, O_DIRECTORY, 0);
  Assert(FpPipe(PFilDes(@Descriptors[PipeReader])^) = 0);
  Give(PipeWriter, Pattern(WaitingBytes));
  Descriptors[ZeroDevice] := FpOpen(PChar('/dev/zero'), O_RDONLY, 0);
  Descriptors[RandomDevice] := FpOpen(PChar('/dev/urandom'), O_RDONLY, 0);
  Descriptors[UuidFile] := FpOpen(PChar('/proc/sys/kernel/random/uuid'), O_RDONLY, 0);
  Descriptors[ConsoleDevice] := FpOpen(PChar('/dev/stderr'), O_WRONLY or O_APPEND, 0);
  HasSockets := WithSockets;
  if HasSockets then
    OpenSockets;
  FirstFree := LowestFreeDescriptor;
end;

function CountNames: Integer;
var
  Entries: array[0..999] of Byte;
  Filled, Offset: SizeInt;
begin
  Result := 0;
  repeat
    Filled := Do_SysCall(syscall_nr_getdents64, Descriptors[Folder], TSysParam(PtrUInt(@Entries)), SizeOf(Entries));
    Offset := 0;
    while Offset < Filled do
    begin
      Inc(Offset, PDirent(@Entries[Offset])^.d_reclen);
      Inc(Result);
    end;
  until Filled <= 0;
end;

{ A mark is sent behind what waits, so bytes that a call has added show as well as those that it has taken. }
procedure CheckStream(Writer, Reader: TFixture);
var
  Received: string = '';
begin
  Give(Writer, #255);
  repeat
    Received := Received + Take(Reader, 2 * WaitingBytes);
  until Received.EndsWith(#255);
  Assert(Received = Pattern(WaitingBytes) + #255, 'no byte is lost or added');
end;

procedure CheckFixtures;
begin
  Assert(LowestFreeDescriptor = FirstFree, 'no descriptor leaks');
  Assert(FileIsIntact, 'the file is unchanged');
  Assert(Take(DataFile, 100) = Copy(Pattern(Position + 100), Position + 1), 'its position has not moved');
  Assert(FpLseek(Descriptors[AppendedFile], 0, SEEK_CUR) = 0);
  Assert(Length(Take(UuidFile, 100)) = 37);
  Assert(CountNames = 5, 'no name is made, removed or skipped');
  CheckStream(PipeWriter, PipeReader);
  if not HasSockets then
    Exit;
  CheckStream(Client, Server);
  CheckStream(Datagrams, Datagrams);
  Assert(IsReadable(Listener, 0), 'the connection still waits to be accepted');
end;

procedure CloseFixtures;
var
  Descriptor: LongInt;
begin
  { A call that succeeded may have opened two. }
  FpClose(FirstFree);
  FpClose(FirstFree + 1);
  for Descriptor in Descriptors do
    FpClose(Descriptor);
  FpUnlink(Root + '/new');
  FpRmdir(Root + '/new');
end;

end.
