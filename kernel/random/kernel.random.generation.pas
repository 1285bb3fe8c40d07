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
  { A driver points it at the hypervisor's. }
  Generation: ^TGeneration = @NoGeneration;

implementation

end.
