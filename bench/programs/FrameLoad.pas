{ A generator of frames, for the host: FrameLoad OUT IN FRAME ENDING MILLISECONDS

  Sends the frame on the interface with the index OUT, keeps a window of them under way, and prints how many
  IP frames with that ending came back on IN. Both are given in hexadecimal. }
program FrameLoad;

uses
  BaseUnix, Sockets, StrUtils, Syscall, SysUtils;

const
  { Few enough for a socket's buffer in Linux, so that no system loses any. }
  Window = 192;
  { After so many milliseconds of silence, the frames under way count as lost. }
  Timeout = 50;
  PacketFamily = 17;
  IpProtocol = $0800;
  ReceiveMany = 299;
  SendMany = 307;
  ForcedReceiveBuffer = 33;

type
  TLinkAddress = record
    Family, Protocol: Word;
    InterfaceIndex: LongInt;
    Rest: array[1..12] of Byte;
  end;

  { Linux's mmsghdr. }
  TMessage = record
    Name: Pointer;
    NameSize: DWord;
    Vector: ^TIoVec;
    VectorCount: SizeInt;
    Control: Pointer;
    ControlSize, Flags: SizeInt;
    Size: DWord;
  end;

  TBatch = record
    Messages: array[0..Window - 1] of TMessage;
    Vectors: array[0..Window - 1] of TIoVec;
    Buffers: array[0..Window - 1, 0..2047] of Char;
  end;

var
  Outgoing, Incoming: TBatch;

function Unhex(const Digits: string): string;
begin
  Result := StringOfChar(#0, Length(Digits) div 2);
  HexToBin(PChar(Digits), PChar(Result), Length(Result));
end;

function OpenInterface(Index: Integer; Protocol: Word): LongInt;
var
  Address: TLinkAddress;
  BufferSize: LongInt = 4 shl 20;
begin
  Result := FpSocket(PacketFamily, SOCK_RAW, 0);
  Address := Default(TLinkAddress);
  Address.Family := PacketFamily;
  Address.Protocol := NtoBE(Protocol);
  Address.InterfaceIndex := Index;
  if FpBind(Result, @Address, SizeOf(Address)) <> 0 then
    raise EOSError.CreateFmt('cannot use interface %d: %s', [Index, SysErrorMessage(SocketError)]);
  FpSetSockOpt(Result, SOL_SOCKET, ForcedReceiveBuffer, @BufferSize, SizeOf(BufferSize));
end;

procedure Prepare(var Batch: TBatch; const Content: string);
var
  Index: Integer;
begin
  for Index := 0 to Window - 1 do
  begin
    Move(Content[1], Batch.Buffers[Index], Length(Content));
    Batch.Vectors[Index].iov_base := @Batch.Buffers[Index];
    Batch.Vectors[Index].iov_len := Length(Content);
    Batch.Messages[Index].Vector := @Batch.Vectors[Index];
    Batch.Messages[Index].VectorCount := 1;
  end;
end;

function Transfer(Call, Socket: LongInt; var Batch: TBatch; Count: Integer): Integer;
begin
  Result := Do_SysCall(Call, Socket, TSysParam(@Batch.Messages), Count, MSG_DONTWAIT, 0);
  if Result < 0 then
    Result := 0;
end;

function EndsIn(Index: Integer; const Ending: string): Boolean;
var
  Start: SizeInt;
begin
  Start := SizeInt(Incoming.Messages[Index].Size) - Length(Ending);
  Result := (Start >= 0) and (CompareByte(Incoming.Buffers[Index, Start], Ending[1], Length(Ending)) = 0);
end;

var
  Sender: LongInt;
  Receiver: TPollFd;
  Ending: string;
  Deadline: QWord;
  UnderWay, Index: Integer;
  Answers: Int64;
begin
  Sender := OpenInterface(StrToInt(ParamStr(1)), 0);
  Receiver.fd := OpenInterface(StrToInt(ParamStr(2)), IpProtocol);
  Receiver.events := POLLIN;
  Prepare(Outgoing, Unhex(ParamStr(3)));
  Prepare(Incoming, StringOfChar(#0, SizeOf(Incoming.Buffers[0])));
  Ending := Unhex(ParamStr(4));
  Deadline := GetTickCount64 + StrToQWord(ParamStr(5));
  UnderWay := 0;
  Answers := 0;
  repeat
    Inc(UnderWay, Transfer(SendMany, Sender, Outgoing, Window - UnderWay));
    if FpPoll(@Receiver, 1, Timeout) = 0 then
      UnderWay := 0;
    for Index := 0 to Transfer(ReceiveMany, Receiver.fd, Incoming, Window) - 1 do
      if EndsIn(Index, Ending) then
      begin
        Inc(Answers);
        Dec(UnderWay, Ord(UnderWay > 0));
      end;
  until GetTickCount64 >= Deadline;
  WriteLn(Answers);
end.
