{ The interface's present settings, for the rest of the system. Any core may ask. }
unit Kernel.Net.Link.InterfaceState;

{$include kernel.inc}

interface

uses
  Kernel.Base.Time, Kernel.Net.Link.Interfaces;

{ All zeroes without an interface, and until DHCP has answered. }
function InterfaceAddresses: TInterfaceAddresses;
{ Waits while DHCP is asked for the first time, but not beyond the deadline. }
procedure WaitForAddresses(Deadline: TInstant);

{ For the stack. }
procedure ExpectAddresses;
procedure PublishAddresses(const Settings: TInterfaceAddresses);

implementation

uses
  Kernel.Sched.Waiting;

var
  Current: TInterfaceAddresses;
  Expected: LongInt;

function InterfaceAddresses: TInterfaceAddresses;
begin
  Result := Current;
end;

procedure WaitForAddresses(Deadline: TInstant);
begin
  while (Expected <> 0) and FutexWait(Expected, 1, Deadline) do
    ;
end;

procedure ExpectAddresses;
begin
  Expected := 1;
end;

procedure PublishAddresses(const Settings: TInterfaceAddresses);
begin
  Current := Settings;
  Expected := 0;
  FutexWake(Expected);
end;

end.
