{ The machine's generation ID, which the hypervisor replaces before a clone of a snapshot runs. Those who make random
  numbers read it each time: its interrupt could come after a number was drawn. }
unit Kernel.Random.Generation;

{$include kernel.inc}

interface

type
  TGeneration = array[0..1] of QWord;

const
  NoGeneration: TGeneration = (0, 0);

var
  Generation: ^TGeneration = @NoGeneration;

{ For a driver that has found the hypervisor's. }
procedure FollowGeneration(Place: Pointer);
{ 0 in the machine that has booted. In a clone, a number of 20 bits that its parent is most unlikely to have. }
function CloneNumber: LongInt;

implementation

var
  AtBoot: QWord;

procedure FollowGeneration(Place: Pointer);
begin
  Generation := Place;
  AtBoot := Generation^[0] xor Generation^[1];
end;

function CloneNumber: LongInt;
var
  Folded: QWord;
begin
  Folded := Generation^[0] xor Generation^[1];
  Result := 0;
  if Folded <> AtBoot then
    Result := 1 + Folded mod $FFFFF;
end;

end.
