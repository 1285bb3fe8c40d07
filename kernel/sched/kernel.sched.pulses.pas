{ Lets the host see whether a core is hung, at no cost to an idle guest. Each core's loop notes when its round began, and
  the supervisor reads that from the guest's memory. So it also works when interrupts are disabled. }
unit Kernel.Sched.Pulses;

{$include kernel.inc}

interface

uses
  Kernel.Base.Cores, Kernel.Base.Sizes, Kernel.Base.Time;

const
  Halted = 0;

var
  { host/anoa/vm/pulses.py knows this layout. }
  Pulses: array[0..MaxCores - 1] of record
    { Or Halted. }
    RoundBegan: TInstant;
    Padding: array[SizeOf(TInstant)..CacheLineSize - 1] of Byte;
  end;

{ Tells the host of a port, and that it needs these cores; bit N stands for core N. The program is now a service. }
procedure AnnounceListener(const Protocol: string; Port: Word; Cores: QWord);

implementation

uses
  Kernel.Arch.Layout, Kernel.Console, Kernel.Console.Stalls;

procedure AnnounceListener(const Protocol: string; Port: Word; Cores: QWord);
begin
  IsService := True;
  NotifyHost(['pulses ', PtrUInt(@Pulses) - ImageBase, ' ', Cores]);
  NotifyHost(['listening ', Protocol, ' ', Port]);
end;

end.
