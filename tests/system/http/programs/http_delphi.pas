{ Anoa.Http in Delphi's dialect, with no other unit, and with room for three connections, or none. }
program Http_Delphi;

{$mode delphi}

uses
  Anoa.Http;

type
  TSite = class
    procedure Show(Request: THttpRequest; Response: THttpResponse);
  end;

procedure TSite.Show(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Status(201).Header('X-Id', Request.Params['id']).Send(Request.Items['seen']);
end;

procedure Mark(Request: THttpRequest; Response: THttpResponse; Next: THttpNext);
begin
  Request.Items['seen'] := 'marked';
  Next;
end;

procedure Refuse(Request: THttpRequest; Response: THttpResponse);
begin
  raise EHttpError.Create(403, 'no');
end;

begin
  Http.Limits.MaxConnections := 3 - 3 * ParamCount;
  Http.Use(Mark);
  Http.Get('/site/:id', TSite.Create.Show);
  Http.Get('/plain', Refuse);
  Http.Get('/at', @Refuse);
  Http.Listen(80);
end.
