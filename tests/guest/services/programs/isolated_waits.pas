{ An isolated request's time limit holds whatever it waits in, and what it waited on is as before for the program. }
program IsolatedWaits;

uses
  SysUtils, TypInfo, Anoa.Cores, Anoa.Service, GuestChecks, ServiceChecks;

type
  TWaiter = class(TMicroservice)
    procedure OnStart; override;
    procedure OnReceive(Connection: TConnection); override;
    procedure Fail(Connection: TConnection; Failure: TRequestFailure);
  end;

var
  Pool: specialize TPool<TObject>;
  Channel: specialize TChannel<Integer>;
  Timer: TServiceTimer;
  Borrowed: TObject;
  Ticked, Served: Boolean;

function Make: TObject;
begin
  Result := TObject.Create;
end;

procedure Tick;
begin
  Ticked := True;
end;

procedure Borrow(Unused: Pointer);
begin
  Pool.Borrow;
  Served := True;
end;

procedure TWaiter.OnStart;
begin
  IsolateRequests(Self, 300, @Fail);
end;

procedure TWaiter.OnReceive(Connection: TConnection);
var
  Value: Integer;
begin
  case Trim(Connection.ReadAll) of
    'shutdown': WaitForShutdown;
    'pool': Pool.Borrow;
    'channel': Channel.Receive(Value, MaxInt);
    'data': Connection.WaitForData(0);
    'yield': repeat Yield until False;
    'pending':
      repeat
        Connection.Write(StringOfChar('x', 100000));
      until not Connection.WaitUntilPending(0, 0);
    'return': Pool.Return(Borrowed);
    'timer': Timer.Free;
  end;
  Connection.Write('returned'#10);
end;

procedure TWaiter.Fail(Connection: TConnection; Failure: TRequestFailure);
begin
  Connection.Write(GetEnumName(TypeInfo(Failure), Ord(Failure)) + #10);
end;

function HasTicked: Boolean;
begin
  Result := Ticked;
end;

const
  Waits: array of string = ('shutdown', 'pool', 'channel', 'data', 'yield');
var
  Service: TMicroservice;
  Next: TTask;
  Wait: string;
  Client: TClient;
begin
  Pool := specialize TPool<TObject>.Create(@Make, 1);
  Channel := specialize TChannel<Integer>.Create(1);
  Timer := TServiceTimer.Create(@Tick);
  Borrowed := Pool.Borrow;
  Next := Spawn(0, @Borrow);
  Yield;
  Service := StartService(TWaiter, 7, [0]).Local;
  for Wait in Waits do
    CheckEqual(Dial(7).Ask(Wait), 'RequestTimedOut', 'the limit ends a wait for ' + Wait);
  Client := Dial(7);
  Client.Say('pending');
  WaitForCount(Service, 1);
  WaitForCount(Service, 0);

  Client := Dial(7);
  CheckEqual(Client.Ask('return'), 'returned', 'a copy gives an object back');
  Check(not Served, 'which wakes no thread of the program');
  Pool.Return(Borrowed);
  Next.Join;
  CheckEqual(Client.Ask('timer') + Client.Ask('timer'), 'returnedreturned', 'copies free a timer');
  Timer.After(0);
  WaitUntil(@HasTicked, 'which the program still has');
  WriteLn('finished');
end.
