{ Upgrades that cannot take place, or go wrong halfway. }
program Http_Upgrades;

uses
  SysUtils, Anoa.Http, Anoa.Service;

type
  TSingle = class(TMicroservice)
    procedure OnStart; override;
    procedure OnReceive(Connection: TConnection); override;
  end;

  TBroken = class(TMicroservice)
    procedure OnStart; override;
  end;

procedure TSingle.OnStart;
begin
  MaxConnections := 1;
end;

procedure TSingle.OnReceive(Connection: TConnection);
begin
  Connection.Write(Connection.ReadAll);
end;

procedure TBroken.OnStart;
begin
  raise Exception.Create('no start');
end;

procedure Switch(Request: THttpRequest; Response: THttpResponse);
begin
  if Request.Params['how'] = 'broken' then
    Response.Upgrade('echo', TBroken, TObject.Create)
  else
    Response.Upgrade('echo', TSingle, TObject.Create);
  if Request.Params['how'] = 'late' then
  begin
    Response.Flush;
    raise Exception.Create('after the head');
  end;
end;

begin
  Http.Get('/:how', @Switch);
  Http.Listen(80);
end.
