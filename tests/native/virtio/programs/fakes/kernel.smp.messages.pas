{ No core of a native test sleeps. }
unit Kernel.Smp.Messages;

{$include kernel.inc}
{$warn 5024 off}

interface

procedure WakeCore(Core: Integer);

implementation

procedure WakeCore(Core: Integer);
begin
end;

end.
