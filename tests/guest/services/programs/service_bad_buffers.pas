{ A bad pointer or count raises an exception, sends and consumes nothing, and leaves the connection whole. }
program ServiceBadBuffers;

uses
  SysUtils, Anoa.Service, Kernel.Mem.Vm.Access, GuestChecks, ServiceChecks;

const
  Violation = 'EAccessViolation';
  OutOfRange = 'but must be from 0 to';
  { More than memory could hold a second time. }
  Mapped = 9 * 1024 * 1024;

type
  { Leaves the reading to the main program. }
  TKeeper = class(TMicroservice)
    procedure OnReceive(Connection: TConnection); override;
  end;

  TReplier = class(TDatagramService)
    procedure OnDatagram(const Datagram: TDatagram); override;
  end;

var
  Kept: TConnection;
  Last: TDatagram;
  Replier: TReplier;
  Datagrams, Text: string;
  { The first byte after a large block that is not mapped. }
  Edge: PByte;
  Buffer: Pointer;
  Count: SizeInt;

procedure TKeeper.OnReceive(Connection: TConnection);
begin
  Kept := Connection;
end;

procedure TReplier.OnDatagram(const Datagram: TDatagram);
begin
  Last := Datagram;
  Datagrams := Datagrams + Datagram.Data;
end;

procedure WriteBuffer;
begin
  Kept.Write(Buffer^, Count);
end;

procedure ReadBuffer;
begin
  Kept.Read(Buffer^, Count);
end;

procedure PeekAtCount;
var
  Shown: SizeInt;
begin
  Kept.Peek(Shown, Count);
end;

procedure PeekIntoBuffer;
begin
  Kept.Peek(PSizeInt(Buffer)^, Count);
end;

procedure ConsumeCount;
begin
  Kept.Consume(Count);
end;

procedure ReadLineOfCount;
var
  Line: string;
begin
  Kept.ReadLine(Line, Count);
end;

{ A string at Buffer that claims to have Count characters. }
function FalseString: Pointer;
begin
  PSizeInt(Buffer)[-2] := -1;
  PSizeInt(Buffer)[-1] := Count;
  Result := Buffer;
end;

procedure WriteString;
begin
  Kept.Write(RawByteString(FalseString));
end;

procedure SendString;
begin
  Replier.Send('localhost', 53, RawByteString(FalseString));
end;

procedure ReplyWithString;
begin
  Last.Reply(RawByteString(FalseString));
end;

procedure CheckRefused(Action: TProcedure; BadBuffer: Pointer; BadCount: SizeInt; const Expected: string);
var
  Available, Pending: SizeInt;
begin
  Buffer := BadBuffer;
  Count := BadCount;
  Available := Kept.Available;
  Pending := Kept.Pending;
  CheckRaises(Action, Expected);
  Check(Kept.Connected, 'the connection lasts');
  CheckEqual(Kept.Available, Available, 'nothing is consumed');
  CheckEqual(Kept.Pending, Pending, 'nothing is sent');
end;

procedure CheckWriting;
begin
  CheckRefused(@WriteBuffer, nil, 1, Violation);
  CheckRefused(@WriteBuffer, Pointer(QWord(1) shl 60), 1, Violation);
  CheckRefused(@WriteBuffer, Edge - 10, 11, Violation);
  CheckRefused(@WriteBuffer, Edge - 100000, 200000, Violation);
  CheckRefused(@WriteBuffer, Edge - Mapped, Mapped + 1, Violation);
  CheckRefused(@WriteBuffer, Edge - 10, High(SizeInt), Violation);
  CheckRefused(@WriteBuffer, Edge - 10, -1, OutOfRange);
  CheckRefused(@WriteString, Edge - 16, 17, Violation);
end;

procedure CheckNothingIsWritten(Start: PByte; Room, BadCount: SizeInt);
var
  Index: SizeInt;
begin
  FillChar(Start^, Room, 0);
  CheckRefused(@ReadBuffer, Start, BadCount, Violation);
  for Index := 0 to Room - 1 do
    CheckEqual(Start[Index], 0, 'nothing is written');
end;

procedure CheckReading;
var
  OnStack: array[1..100] of Byte;
begin
  CheckNothingIsWritten(Edge - 10, 10, 11);
  CheckNothingIsWritten(Edge - 9000, 9000, 9001);
  Check(not CanCopyOut(@OnStack, Kept.Available), 'the bytes would run off the top of the stack');
  CheckNothingIsWritten(@OnStack, SizeOf(OnStack), Kept.Available);
  CheckRefused(@ReadBuffer, nil, 1, Violation);
  CheckRefused(@ReadBuffer, Pointer(Kept), 8, Violation);
  CheckRefused(@ReadBuffer, Edge - 10, 11, Violation);
  CheckRefused(@ReadBuffer, Edge - 9000, High(SizeInt), Violation);
  CheckRefused(@ReadBuffer, Edge - 10, -1, OutOfRange);
  CheckRefused(@PeekAtCount, nil, -1, OutOfRange);
  CheckRefused(@PeekIntoBuffer, Edge, 1, Violation);
  CheckRefused(@ConsumeCount, nil, -1, OutOfRange);
  CheckRefused(@ConsumeCount, nil, Kept.Available + 1, OutOfRange);
  CheckRefused(@ReadLineOfCount, nil, -1, OutOfRange);
end;

function AllArrived: Boolean;
begin
  Result := (Kept <> nil) and (Kept.Available = Length(Text)) and (Datagrams = 'first');
end;

function SecondArrived: Boolean;
begin
  Result := Datagrams <> 'first';
end;

var
  Client: TClient;
  Index: Integer;
begin
  Edge := GetMem(Mapped) + Mapped - 1;
  while CanCopyIn(Edge, 1) do
    Inc(Edge);
  Text := '';
  for Index := 1 to 4000 do
    Text := Text + IntToStr(Index);
  StartService(TKeeper, 7, [0]);
  Replier := TReplier(StartService(TReplier, 53, [0]).Local);
  Replier.Send('localhost', 53, 'first');
  Client := Dial(7);
  Client.Say(Text);
  WaitUntil(@AllArrived, 'the bytes arrive');

  CheckWriting;
  Kept.Write('hel');
  CheckWriting;
  Kept.Write('lo'#10);
  CheckEqual(Client.Line, 'hello', 'the peer gets only the good writes');

  CheckReading;
  Kept.Peek(Count, 6000);
  CheckReading;
  CheckEqual(Kept.Read((Edge - Length(Text))^, High(SizeInt)), Length(Text), 'a read needs only what it fills');
  Check(CompareByte((Edge - Length(Text))^, Text[1], Length(Text)) = 0, 'and gets every byte');

  CheckRefused(@SendString, Edge - 16, 17, Violation);
  CheckRefused(@SendString, Edge - 16, -1, OutOfRange);
  CheckRefused(@ReplyWithString, Edge - 4000, 5000, Violation);
  CheckRefused(@ReplyWithString, Edge - 16, 65508, OutOfRange);
  Last.Reply('second');
  WaitUntil(@SecondArrived, 'a datagram arrives');
  CheckEqual(Datagrams, 'firstsecond', 'only the good datagrams are sent');
  WriteLn('finished');
end.
