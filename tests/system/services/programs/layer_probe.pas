{ A layer under commands in lines on port 81, an isolated service on 82, echo on 83, another layer on 84, one connection
  at a time on 85, and HTTP on 443; on 86 its handshake has little time. With an argument, HTTP isolates requests. }
program LayerProbe;

uses
  SysUtils, Anoa.Cores, Anoa.Http, Anoa.Layers, Anoa.Service, CipherLayer;

type
  TCommands = class(TMicroservice)
    procedure OnAccept(Connection: TConnection); override;
    procedure OnReceive(Connection: TConnection); override;
    procedure OnClose(Connection: TConnection); override;
  end;

  TCounter = class(TMicroservice)
    procedure OnStart; override;
    procedure OnReceive(Connection: TConnection); override;
  end;

  TEcho = class(TMicroservice)
    procedure OnReceive(Connection: TConnection); override;
  end;

  TExclusive = class(TEcho)
    procedure OnStart; override;
  end;

var
  Count: Integer;

procedure TCommands.OnAccept(Connection: TConnection);
begin
  Connection.Write('hello ' + Connection.RemoteAddress + #10);
end;

procedure TCommands.OnReceive(Connection: TConnection);
var
  Line: string;
begin
  if Connection.ReadLine(Line) then
    case Line of
      'last':
      begin
        Connection.Write(StringOfChar('x', 2000000));
        Connection.Close;
      end;
      'abort': Connection.Abort;
      'count': Connection.HandOver(TCounter);
    else
      Connection.Write(Line + #10);
    end;
end;

procedure TCommands.OnClose(Connection: TConnection);
begin
  WriteLn(Connection.RemotePort, ' closed, finished: ', Connection.PeerFinished);
end;

procedure TCounter.OnStart;
begin
  IsolateConnections;
end;

procedure TCounter.OnReceive(Connection: TConnection);
var
  Line: string;
begin
  while Connection.ReadLine(Line) do
  begin
    Inc(Count);
    Connection.Write(Format('%d %s'#10, [Count, Line]));
  end;
end;

procedure TEcho.OnReceive(Connection: TConnection);
begin
  Connection.Write(Connection.ReadAll);
end;

procedure TExclusive.OnStart;
begin
  MaxConnections := 1;
end;

procedure CountRequest(Request: THttpRequest; Response: THttpResponse);
begin
  Inc(Count);
  Response.Send(Format('%d %d', [Count, Length(Request.Body)]));
end;

procedure UpgradeToCounter(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Upgrade('count', TCounter);
end;

begin
  Http.Post('/', @CountRequest);
  Http.Get('/count', @UpgradeToCounter);
  if ParamCount > 0 then
    Http.IsolateRequests;
  Http.Start(443, TCipher.Create);
  StartLayer(TCipherLayer, 82, StartService(TCounter, 0));
  StartLayer(TCipherLayer, 84, StartLayer(TCipherLayer, 83, StartService(TEcho, 0)));
  StartLayer(TCipherLayer, 85, StartService(TExclusive, 0, [CoreCount - 1]));
  StartLayer(TCipherLayer, 86, StartService(TEcho, 0), nil, 50);
  StartLayer(TCipherLayer, 81, StartService(TCommands, 0));
  WaitForShutdown;
end.
