{ A connection that HTTP upgrades is isolated and counted like one that came to the service's own port. }
program ServiceUpgrade;

uses
  SysUtils, Anoa.Http, Anoa.Service, GuestChecks, ServiceChecks;

type
  TChat = class(TMicroservice)
    procedure OnStart; override;
    procedure OnReceive(Connection: TConnection); override;
  end;

var
  Count: Integer;

procedure TChat.OnStart;
begin
  IsolateConnections;
  MaxConnections := 1;
end;

procedure TChat.OnReceive(Connection: TConnection);
begin
  Connection.ReadAll;
  Inc(Count);
  Connection.Write(IntToStr(Count) + #10);
end;

procedure Chat(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Upgrade('chat', TChat);
end;

function Upgrade(out Client: TClient): string;
begin
  Client := Dial(80);
  Result := Copy(Client.Ask('GET / HTTP/1.1'#13#10'Host: a'#13#10'Connection: upgrade'#13#10'Upgrade: chat'#13#10#13),
    Length('HTTP/1.1 ') + 1, 3);
  while Length(Client.Line) > 1 do
    ;
end;

var
  Service: TMicroservice;
  Client, Other: TClient;
  Round: Integer;
begin
  Service := StartService(TChat, 81).Local;
  Http.Get('/', @Chat);
  Http.Start(80);
  for Round := 1 to 6 do
  begin
    if Odd(Round) then
      Client := Dial(81)
    else
      CheckEqual(Upgrade(Client), '101', 'the connection is upgraded');
    CheckEqual(Client.Ask('x'), '1', 'each connection has a fresh copy');
    CheckEqual(Upgrade(Other), '503', 'an upgrade beyond the limit is refused');
    CheckEqual(Service.ConnectionCount, 1, 'the service keeps within its limit');
    Client.Close;
    WaitForCount(Service, 0);
  end;
  CheckEqual(Count, 0, 'the program is untouched');
  WriteLn('finished');
end.
