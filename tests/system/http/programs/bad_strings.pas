{ Passes strings with a bad pointer or length to the calls of a response, catches the exception, and writes on. }
program Bad_Strings;

uses
  SysUtils, fpjson, Anoa.Http, Anoa.Json, ForgedStrings;

procedure Attempt(Response: THttpResponse; const Call: string; const Bad: RawByteString);
begin
  case Call of
    'send': Response.Send(Bad);
    'write': Response.Write(Bad);
    'name': Response.Header(string(Pointer(Bad)), 'x');
    'value': Response.Header('X-Kept', Bad);
    'redirect': Response.Redirect(Bad);
    'data': Response.SendEvent(Bad);
    'event': Response.SendEvent('x', Bad);
    'id': Response.SendEvent('x', 'y', Bad);
  end;
end;

procedure Misuse(Request: THttpRequest; Response: THttpResponse);
var
  Flaw: TFlaw;
begin
  Response.Header('X-Kept', 'yes').Write('before');
  if Request.Query['streamed'] <> '' then
    Response.Flush;
  for Flaw in TFlaw do
    try
      Attempt(Response, Request.Params['call'], RawByteString(Forged(Flaw)));
    except
      on EAccessViolation do
        Response.Write(' raised');
    end;
  Response.Write(' after');
end;

procedure HalfJson(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Flush;
  try
    Response.SendJson(TJSONArray.Create(['sound', TJSONString.Create(TJSONStringType(Forged(TooLong)))]));
  except
    on EAccessViolation do
      Response.Write('raised');
  end;
end;

procedure Nobody(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Upgrade('other', nil);
end;

var
  Shared: string;

procedure Pour(Request: THttpRequest; Response: THttpResponse);
begin
  Shared := StringOfChar('x', 24 * 1024 * 1024);
  Response.Write(Shared);
end;

procedure Replace(Request: THttpRequest; Response: THttpResponse);
begin
  Shared := '';
end;

begin
  Http.Get('/misuse/:call', @Misuse);
  Http.Get('/json', @HalfJson);
  Http.Get('/nobody', @Nobody);
  Http.Get('/pour', @Pour);
  Http.Get('/replace', @Replace);
  Http.Listen(80);
end.
