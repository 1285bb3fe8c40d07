{ 9P messages: the layout of a request, and replies that are errors, cut short or damaged. }
program FilesNineP;

{$include anoa.inc}

uses
  SysUtils, Drivers.NineP.Messages, Kernel.Base.Errno, Kernel.Mem.Pages;

const
  Request = #17#0#0#0#110#2#1#7#0#0#0#4#0'name';
  Reply = #20#0#0#0#111#2#1#9#0#0#0#0#0#0#0#3#0'abc';

var
  Page: PByte;

{ The reply ends where an inaccessible page begins. }
function Exchange(const Answer: RawByteString; out Number: QWord; out Name: ShortString): TResult;
var
  Message: TNinePMessage;
  Start: PByte;
begin
  Start := Page + 4096 - Length(Answer) - Length(Request);
  Message := Default(TNinePMessage);
  Message.BeginRequest(Start, WalkRequest, $0102);
  Message.Put32(7);
  Message.PutName('name');
  Assert((Message.EndRequest = Length(Request)) and CompareMem(Start, PChar(Request), Length(Request)));
  Move(PChar(Answer)^, Start[Length(Request)], Length(Answer));
  Message.BeginReply(Length(Answer));
  Number := Message.Get64;
  Name := Message.GetName;
  Result := Message.Answer;
end;

var
  Number: QWord;
  Name: ShortString;
  Damaged: RawByteString;
  Step: Integer;
begin
  Page := AllocatePage;
  Assert(Exchange(Reply, Number, Name) = Success);
  Assert((Number = 9) and (Name = 'abc'));
  Assert(Exchange(#11#0#0#0#7#2#1#2#0#0#0, Number, Name) = -ENOENT);
  Assert(Exchange(#11#0#0#0#7#2#1#0#0#0#0, Number, Name) = -EIO);
  for Step := 0 to Length(Reply) - 1 do
    Assert(Exchange(Copy(Reply, 1, Step), Number, Name) = -EIO);
  for Step := 1 to 100000 do
  begin
    Damaged := Reply;
    Damaged[1 + Random(Length(Reply))] := Chr(Random(256));
    Damaged[1 + Random(Length(Reply))] := Chr(Random(32));
    Assert((Exchange(Damaged, Number, Name) = Success) or (Name = ''));
  end;
  WriteLn('finished');
end.
