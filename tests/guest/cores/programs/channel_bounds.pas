{ A channel's capacity, timeout and closing, in Delphi's syntax. }
program ChannelBounds;

{$mode delphi}

uses
  SysUtils, Anoa.Cores, GuestChecks;

var
  Texts: TChannel<string>;

procedure BoundsTimeoutsAndClosing;
var
  Text: string;
  Began: QWord;
begin
  Texts := TChannel<string>.Create(2);
  Began := GetTickCount64;
  Check(not Texts.Receive(Text, 20) and (GetTickCount64 - Began >= 20), 'an empty channel times out');
  Check(Texts.TrySend('a') and Texts.Send('b') and not Texts.TrySend('c'), 'the capacity holds');
  Texts.Close;
  Check(Texts.Closed and not Texts.Send('d'), 'a closed channel takes nothing');
  Check(Texts.Receive(Text) and (Text = 'a') and Texts.Receive(Text, 0) and (Text = 'b'), 'the rest is delivered');
  Check(not Texts.Receive(Text), 'and then it has ended');
  Texts.Free;
end;

begin
  RunWithoutLeaks([BoundsTimeoutsAndClosing]);
end.
