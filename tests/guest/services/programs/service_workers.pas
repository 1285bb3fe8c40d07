{ Every waiting handler of a burst has a worker, and the workers retire afterwards. }
program ServiceWorkers;

uses
  SysUtils, Anoa.Service, Kernel.Mem.Pages, GuestChecks, ServiceChecks;

const
  Burst = 300;

type
  TSlowEcho = class(TMicroservice)
    procedure OnReceive(Connection: TConnection); override;
  end;

var
  Held: LongInt;
  Holding: Boolean = True;
  DuringBurst: SizeInt;

procedure TSlowEcho.OnReceive(Connection: TConnection);
begin
  InterlockedIncrement(Held);
  while Holding do
    Sleep(20);
  Connection.Write(Connection.ReadAll);
  Connection.Close;
end;

function AllHeld: Boolean;
begin
  Result := Held = Burst;
  DuringBurst := FreePageTotal;
end;

{ Each thread holds three pages or more, and its two connections less than two. }
function ThreadsRetired: Boolean;
begin
  Result := FreePageTotal > DuringBurst + 3 * Burst;
end;

var
  Caller: TCaller;
  Index: Integer;
begin
  StartService(TSlowEcho, 7);
  Caller := TCaller(StartService(TCaller, 0, [0]).Local);
  for Index := 1 to Burst do
    Caller.Connect('127.0.0.1', 7).Write('x');
  WaitUntil(@AllHeld, 'every handler of a burst has a thread');
  Holding := False;
  WaitForCount(Caller, 0);
  Check((Length(Caller.Heard) = Burst) and (Caller.Closes = Burst), 'a burst is served in full');
  WaitUntil(@ThreadsRetired, 'the threads retire');
  WriteLn('finished');
end.
