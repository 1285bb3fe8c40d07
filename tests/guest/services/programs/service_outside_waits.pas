{ A thread that is not a connection's handler may wait for it, and returns before its OnClose. }
program ServiceOutsideWaits;

uses
  Anoa.Cores, Anoa.Service, GuestChecks, ServiceChecks;

type
  TWatched = class(TMicroservice)
    procedure OnAccept(Connection: TConnection); override;
    procedure OnReceive(Connection: TConnection); override;
    procedure OnClose(Connection: TConnection); override;
  end;

var
  Returns: Integer;

procedure Answer(Argument: Pointer);
var
  Connection: TConnection absolute Argument;
begin
  Check(not Connection.WaitForData(1), 'a wait times out');
  Connection.Write('ready'#10);
  Check(Connection.WaitForData(0), 'a wait ends when bytes come');
  Connection.Write(Connection.ReadAll);
  Check(Connection.WaitUntilPending(0, 0), 'or when the peer has taken them');
  repeat
    Connection.Write(StringOfChar('x', 100000));
  until not Connection.WaitUntilPending(0, 0);
  Inc(Returns);
end;

procedure TWatched.OnAccept(Connection: TConnection);
begin
  Spawn(CurrentCore, @Answer, Connection);
end;

procedure TWatched.OnReceive(Connection: TConnection);
begin
end;

procedure TWatched.OnClose(Connection: TConnection);
begin
  CheckEqual(Returns, 1, 'the wait has ended before OnClose');
end;

var
  Service: TMicroservice;
  Client: TClient;
begin
  Service := StartService(TWatched, 7, [0]).Local;
  Client := Dial(7);
  CheckEqual(Client.Line, 'ready', 'the thread writes');
  CheckEqual(Client.Ask('hello'), 'hello', 'and reads');
  { The client has finished but reads nothing, so the stream itself does not fail. }
  Client.Finish;
  WaitForCount(Service, 0);
  WriteLn('finished');
end.
