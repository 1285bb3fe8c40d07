{ The interface's present settings, for the rest of the system. Any core may ask. }
unit Kernel.Net.Configuration;

{$include kernel.inc}

interface

uses
  Kernel.Net.Settings, Kernel.Time;

{ All zeroes without an interface, and until DHCP has answered. }
function NetSettings: TNetSettings;
{ Waits while DHCP is asked for the first time, but not beyond the deadline. }
procedure WaitForNetSettings(Deadline: TInstant);

{ For the stack. }
procedure ExpectNetSettings;
procedure PublishNetSettings(const Settings: TNetSettings);

implementation

uses
  Kernel.Sched.Waiting;

var
  Current: TNetSettings;
  Expected: LongInt;

function NetSettings: TNetSettings;
begin
  Result := Current;
end;

procedure WaitForNetSettings(Deadline: TInstant);
begin
  while (Expected <> 0) and WaitWhileEqual(Expected, 1, Deadline) do
    ;
end;

procedure ExpectNetSettings;
begin
  Expected := 1;
end;

procedure PublishNetSettings(const Settings: TNetSettings);
begin
  Current := Settings;
  Expected := 0;
  WakeWaiters(Expected);
end;

end.
