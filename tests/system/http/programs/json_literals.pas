{ Literals beyond ASCII on their way into JSON. Its test also saves it with a byte-order mark. }
program Json_Literals;

uses
  Anoa.Http, Anoa.Json;

procedure Show(Request: THttpRequest; Response: THttpResponse);
var
  Made: TJSONObject;
begin
  Made := TJSONObject.Create(['é', 'é', 'clé', 'thé 🍵', 'all', TJSONArray.Create(['ü', 'Zoë'])]);
  Made.Add('città', 'Zürich');
  Made.Add('copy', Made.Strings['clé']);
  Made.Add('c', 'c');
  Response.SendJson(Made);
end;

begin
  Http.Get('/', @Show);
  Http.Listen(80);
end.
