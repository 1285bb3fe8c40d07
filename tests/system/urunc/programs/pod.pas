{ Tells what a container's program is given, and resolves names. }
program Pod;

{$mode objfpc}{$H+}

uses
  Sockets, netdb, Anoa.Http;

function Joined(List: PPChar): string;
begin
  Result := '';
  while List^ <> nil do
  begin
    Result := Result + List^ + #0;
    Inc(List);
  end;
end;

procedure Variables(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(Joined(envp));
end;

procedure Command(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(Joined(argv));
end;

procedure Resolve(Request: THttpRequest; Response: THttpResponse);
var
  Entry: THostEntry;
begin
  Entry := Default(THostEntry);
  if ResolveHostByName(Request.Params['name'], Entry) then
    Response.Send(NetAddrToStr(Entry.Addr))
  else
    Response.Send('unknown');
end;

procedure Settings(Request: THttpRequest; Response: THttpResponse);
var
  Source: Text;
  Line: string;
  Lines: string = '';
begin
  Assign(Source, Request.Path);
  Reset(Source);
  while not Eof(Source) do
  begin
    ReadLn(Source, Line);
    Lines := Lines + Line + LineEnding;
  end;
  Close(Source);
  Response.Send(Lines);
end;

procedure Large(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(StringOfChar('x', 100000));
end;

begin
  Http.Get('/variables', @Variables);
  Http.Get('/command', @Command);
  Http.Get('/resolve/:name', @Resolve);
  Http.Get('/etc/:name', @Settings);
  Http.Get('/large', @Large);
  Http.Listen(80);
end.
