{ Stops under hard conditions, which the argument names. Each instance checks that OnStop follows its last OnClose. }
program ServiceStop;

uses
  Sockets, SysUtils, Anoa.Cores, Anoa.Service, Kernel.Event.Reactor, GuestChecks;

const
  PeerPort = 7;

type
  TDialler = class(TMicroservice)
    Open: Integer;
    procedure Dial;
    procedure DialLate;
    procedure OnStart; override;
    procedure OnClose(Connection: TConnection); override;
    procedure OnStop; override;
  end;

var
  Stops: LongInt;

procedure TDialler.Dial;
begin
  Connect('localhost', PeerPort).Busy := ParamStr(1) = 'stuck';
  Inc(Open);
end;

{ Dials after the services have drained for the first time. }
procedure TDialler.DialLate;
begin
  RequestShutdown;
  while not Quiescing do
    Sleep(1);
  Dial;
end;

procedure TDialler.OnStart;
begin
  if ParamStr(1) = 'stuck' then
    Dial
  else if ParamStr(1) = 'late' then
    TServiceTimer.Create(@DialLate).After(0);
end;

procedure TDialler.OnClose(Connection: TConnection);
begin
  while (ParamStr(1) = 'stuck') and (CurrentCore = 0) do
    Sleep(1000);
  Sleep(20);
  Dec(Open);
end;

procedure TDialler.OnStop;
begin
  Check((Open = 0) or ((ParamStr(1) = 'stuck') and (CurrentCore = 0)), 'OnStop follows the last OnClose');
  InterlockedIncrement(Stops);
end;

procedure ListenWithoutAccepting;
var
  Socket: LongInt;
  Address: TInetSockAddr;
begin
  Address := Default(TInetSockAddr);
  Address.sin_family := AF_INET;
  Address.sin_port := htons(PeerPort);
  Socket := fpSocket(AF_INET, SOCK_STREAM, 0);
  fpBind(Socket, @Address, SizeOf(Address));
  fpListen(Socket, CoreCount);
end;

procedure Linger(Unused: Pointer);
begin
  Sleep(MaxInt);
end;

procedure UseUpThreads;
var
  Core: Integer;
begin
  for Core := 0 to CoreCount - 1 do
    try
      repeat
        Spawn(Core, @Linger, nil);
        Yield;
      until False;
    except
      on EOutOfMemory do ;
    end;
end;

begin
  ListenWithoutAccepting;
  StartService(TDialler, 0);
  if ParamStr(1) = 'full' then
    UseUpThreads;
  if ParamStr(1) <> 'late' then
    RequestShutdown;
  WaitForShutdown;
  CheckEqual(Stops, CoreCount, 'every instance has stopped');
  WriteLn('finished');
end.
