{ A system call can fill the longest frame, which crosses from card 1 to card 2 in one piece. }
program packets_longest;

uses
  BaseUnix, Anoa.Packets, GuestChecks;

const
  Longest = 16384;

var
  Near, Far: TFrameQueue;
  Burst: array[0..0] of TFrame;
  Ends: TFilDes;
  Bytes: array[1..Longest] of Byte;
  Index: Integer;
begin
  Near := OpenCard(1, 1, Longest).TakeQueue;
  Far := OpenCard(2, 1, Longest).TakeQueue;
  for Index := 1 to Longest do
    Bytes[Index] := Index mod 251;
  Ends := Default(TFilDes);
  Check((FpPipe(Ends) = 0) and (FpWrite(Ends[1], PChar(@Bytes), Longest) = Longest), 'a pipe holds the bytes');
  Near.NewFrame(Burst[0]);
  Burst[0].Length := Longest;
  CheckEqual(FpRead(Ends[0], PChar(Burst[0].Data), Longest), Longest, 'read fills the frame');
  Check(Near.Send(Burst, 1) = 1, 'it is sent');
  while KeepPolling and (Far.Receive(Burst) = 0) do ;
  Check((Burst[0].Length = Longest) and (CompareByte(Burst[0].Data^, Bytes, Longest) = 0), 'it arrives unchanged');
  WriteLn('finished');
end.
