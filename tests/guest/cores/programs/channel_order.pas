{ Between many senders and receivers, each value arrives once and in order. }
program ChannelOrder;

{$mode delphi}

uses
  SysUtils, Anoa.Cores, GuestChecks;

const
  Senders = 4;
  Receivers = 3;
  PerSender = 2000;

var
  Texts: TChannel<string>;
  Received: array[0..Senders * PerSender - 1] of LongInt;

procedure Send(Sender: Pointer);
var
  Index: Integer;
begin
  for Index := 0 to PerSender - 1 do
    Check(Texts.Send(IntToStr(PtrUInt(Sender) * PerSender + PtrUInt(Index))), 'sending');
end;

procedure Receive(Receiver: Pointer);
var
  Last: array[0..Senders - 1] of Integer;
  Text: string;
  Value: Integer;
begin
  FillDWord(Pointer(@Last)^, Senders, High(DWord));
  { One receiver keeps timing out, which races with being woken. }
  repeat
    if Texts.Receive(Text, 1 - 2 * Ord(Receiver <> nil)) then
    begin
      Value := StrToInt(Text);
      Check(Value > Last[Value div PerSender], 'each sender''s values keep their order');
      Last[Value div PerSender] := Value;
      InterlockedIncrement(Received[Value]);
    end
    else if Texts.Closed then
      Break;
  until False;
end;

procedure ManyToMany;
var
  Tasks: array[0..Senders + Receivers - 1] of TTask;
  Capacity, Index: Integer;
begin
  for Capacity in [1, 3, 64] do
  begin
    Texts := TChannel<string>.Create(Capacity);
    FillChar(Received, SizeOf(Received), 0);
    for Index := 0 to Senders - 1 do
      Tasks[Index] := Spawn(Index mod CoreCount, Send, Pointer(PtrUInt(Index)));
    for Index := 0 to Receivers - 1 do
      Tasks[Senders + Index] := Spawn((Index + 1) mod CoreCount, Receive, Pointer(PtrUInt(Index)));
    for Index := 0 to High(Tasks) do
    begin
      if Index = Senders then
        Texts.Close;
      Tasks[Index].Join;
    end;
    for Index := 0 to High(Received) do
      CheckEqual(Received[Index], 1, 'each value arrives once');
    Texts.Free;
  end;
end;

begin
  RunWithoutLeaks([ManyToMany]);
end.
