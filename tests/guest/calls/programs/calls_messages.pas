{ Seeded calls of sendmsg, recvmsg and sendmmsg, in which any word of the message or of its parts may be extreme. None may
  stop a kernel that is built with range checks. }
program CallsMessages;

{$assertions on}{$rangechecks off}{$overflowchecks off}

uses
  BaseUnix, Sockets, Syscall, GuestChecks, Kernel.Linux.Sockets.Messages;

const
  Sendmmsg = 307;
  Calls: array of Integer = (syscall_nr_sendmsg, syscall_nr_recvmsg, syscall_nr_recvmsg, Sendmmsg);
  Numbers: array of Int64 = (0, 1, 2, 3, 16, 1025, 3000, 65507, 65508, High(LongInt), Low(LongInt), -1,
    Int64(1) shl 47, High(Int64), Low(Int64));
  Flags: array of LongInt = (0, 0, MSG_PEEK, MSG_TRUNC, MSG_WAITALL, -1);
  DataSize = 512 * 1024;

function LoopedDatagrams: LongInt;
var
  Address: TInetSockAddr;
  Size: TSockLen = SizeOf(TInetSockAddr);
begin
  Result := FpSocket(AF_INET, SOCK_DGRAM or O_NONBLOCK, 0);
  Address := Default(TInetSockAddr);
  Address.sin_family := AF_INET;
  Address.sin_addr := StrToNetAddr('127.0.0.1');
  Assert((FpBind(Result, @Address, Size) = 0) and (FpGetSockName(Result, @Address, @Size) = 0));
  Assert(FpConnect(Result, @Address, Size) = 0);
end;

procedure MakeCalls;
var
  Ends: array[0..2] of LongInt;
  { A struct mmsghdr, and three parts. }
  Words: array[0..13] of Int64;
  Data: Pointer;
  Step, Index, Call: Integer;
  Moved: Integer = 0;
begin
  Assert(FpSocketPair(AF_UNIX, SOCK_STREAM or O_NONBLOCK, 0, @Ends[0]) = 0);
  Ends[2] := LoopedDatagrams;
  Data := FpMmap(nil, DataSize, PROT_READ or PROT_WRITE, MAP_PRIVATE or MAP_ANONYMOUS, -1, 0);
  for Step := 1 to 3000 do
  begin
    FillChar(Words, SizeOf(Words), 0);
    Words[2] := Int64(@Words[8]);
    Words[3] := Random(4);
    for Index := 0 to 2 do
    begin
      Words[8 + 2 * Index] := Int64(Data);
      Words[9 + 2 * Index] := Random(3000);
    end;
    for Index := 1 to Random(3) do
      Words[Random(Length(Words))] := Numbers[Random(Length(Numbers))];
    { More parts than there are would be words of the stack. }
    if Words[3] = 16 then
      Continue;
    Call := Calls[Random(Length(Calls))];
    Index := Flags[Random(Length(Flags))];
    if Call = Sendmmsg then
      Index := 1;
    Inc(Moved, Ord(Do_SysCall(Call, Ends[Random(Length(Ends))], Int64(@Words), Index, 0) > 0));
  end;
  Check(Moved > 500, 'many of the calls move bytes');
  for Index in Ends do
    FpClose(Index);
  FpMunmap(Data, DataSize);
end;

begin
  RandSeed := 1;
  RunWithoutLeaks([@MakeCalls]);
end.
