{ Misuse of what a protocol needs raises an error that names it. }
program ServiceMisuse;

uses
  SysUtils, Anoa.Service, GuestChecks, ServiceChecks;

type
  TPlain = class(TMicroservice)
    procedure OnReceive(Connection: TConnection); override;
    procedure OnClose(Connection: TConnection); override;
    procedure Fail(Connection: TConnection; Failure: TRequestFailure);
  end;

  TIsolated = class(TMicroservice)
    procedure OnStart; override;
    procedure OnReceive(Connection: TConnection); override;
  end;

  TIsolatedDatagrams = class(TDatagramService)
    procedure OnStart; override;
  end;

var
  Current: TConnection;
  Successor: TMicroserviceClass;
  Plain: TPlain;

procedure HandOver;
begin
  Current.HandOver(Successor);
end;

procedure SetData;
begin
  Current.Data := nil;
end;

procedure SetNegativeDeadline;
begin
  Current.SetDeadline(-1);
end;

procedure WaitForNegativePending;
begin
  Current.WaitUntilPending(-1, 0);
end;

procedure WaitForNegativeTime;
begin
  Current.WaitForData(-1);
end;

procedure IsolateTooLate;
begin
  IsolateRequests(Plain, 1000, @Plain.Fail);
end;

procedure IsolateWithoutHandler;
begin
  IsolateRequests(Plain, 1000, nil);
end;

procedure IsolateDatagrams;
begin
  StartService(TIsolatedDatagrams, 9);
end;

procedure TPlain.OnReceive(Connection: TConnection);
begin
  Current := Connection;
  if Connection.ReadAll = 'go'#10 then
  begin
    Successor := nil;
    CheckRaises(@HandOver, 'to a service for connections');
    Successor := TDatagramService;
    CheckRaises(@HandOver, 'to a service for connections');
    Successor := TMicroservice;
    HandOver;
    CheckRaises(@HandOver, 'handed over once');
  end;
  Connection.Write('ok'#10);
end;

procedure TPlain.OnClose(Connection: TConnection);
begin
  Current := Connection;
  CheckRaises(@HandOver, 'other than OnClose');
end;

procedure TPlain.Fail(Connection: TConnection; Failure: TRequestFailure);
begin
end;

procedure TIsolated.OnStart;
begin
  IsolateConnections;
end;

procedure TIsolated.OnReceive(Connection: TConnection);
begin
  Connection.ReadAll;
  CheckRaises(@SetData, 'served in another copy of the program');
  Current := Connection;
  CheckRaises(@HandOver, 'HandOver is not possible in an isolated handler');
  Connection.Write('ok'#10);
end;

procedure TIsolatedDatagrams.OnStart;
begin
  IsolateConnections;
end;

var
  Client: TClient;
begin
  Plain := TPlain(StartService(TPlain, 7, [0]).Local);
  CheckRaises(@IsolateTooLate, 'in its constructor or in OnStart');
  CheckRaises(@IsolateWithoutHandler, 'needs a handler for failures');
  CheckRaises(@IsolateDatagrams, 'EServiceError: A datagram service cannot be isolated');
  Client := Dial(7);
  CheckEqual(Client.Ask('stay'), 'ok', 'a connection is served');
  CheckRaises(@HandOver, 'by one of its own handlers');
  CheckRaises(@SetNegativeDeadline, 'is -1, but');
  CheckRaises(@WaitForNegativePending, 'is -1, but');
  CheckRaises(@WaitForNegativeTime, 'is -1, but');
  StartService(TIsolated, 8, [0]);
  CheckEqual(Dial(8).Ask('x'), 'ok', 'an isolated handler goes on after its errors');
  CheckEqual(Client.Ask('go'), 'ok', 'and so does a plain one');
  Client := Dial(7);
  Client.Ask('stay');
  Client.Close;
  WaitForCount(Plain, 0);
  WriteLn('finished');
end.
