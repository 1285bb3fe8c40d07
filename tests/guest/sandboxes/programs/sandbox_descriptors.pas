{ A sandbox has descriptors of its own, which start as the snapshot's, whatever the program does with its own. }
program SandboxDescriptors;

uses
  BaseUnix, GuestChecks, IsolatedCalls;

var
  Kept: LongInt;

function FirstByte(Descriptor: LongInt): Char;
begin
  Result := '?';
  FpPRead(Descriptor, @Result, 1, 0);
end;

function FileWith(Letter: Char): LongInt;
begin
  Result := FpOpen('/tmp/' + Letter, O_RDWR or O_CREAT, &644);
  FpWrite(Result, @Letter, 1);
end;

procedure Handle;
begin
  CheckEqual(FirstByte(Kept), 'k', 'a file of the snapshot');
  CheckEqual(FileWith('a'), Kept + 1, 'the next number, although others have used it');
  CheckEqual(FpDup2(Kept + 1, 4000), 4000, 'a far number');
  Check((FpClose(Kept) = 0) and (FirstByte(Kept) = '?') and (FpClose(Kept) < 0), 'a close closes it here');
  CheckEqual(FileWith('b'), Kept, 'and frees the number');
  CheckEqual(FirstByte(Kept) + FirstByte(4000), 'ba', 'each stands for its own file');
end;

procedure Visit;
begin
  Check(RunIsolated, 'the handler returns');
end;

begin
  Kept := FileWith('k');
  StartIsolated(@Handle);
  Visit;
  Visit;
  CheckEqual(FirstByte(Kept) + FirstByte(4000), 'k?', 'the program sees nothing of that');
  FpDup2(FileWith('m'), Kept);
  Visit;
  WriteLn('finished');
end.
