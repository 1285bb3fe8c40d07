{ A threaded fphttpserver program, which also fetches and resolves with the stock units. }
program StockServer;

{$mode objfpc}{$H+}

uses
  cthreads, Classes, SysUtils, fphttpclient, fphttpserver, netdb, Sockets;

type
  TServer = class(TFPHttpServer)
    procedure HandleRequest(var Request: TFPHttpConnectionRequest; var Response: TFPHttpConnectionResponse); override;
  end;

function Resolve(const Name: string): string;
var
  Entry: THostEntry;
begin
  Entry := Default(THostEntry);
  if GetHostByName(Name, Entry) then
    Result := HostAddrToStr(Entry.Addr)
  else if ResolveHostByName(Name, Entry) then
    Result := NetAddrToStr(Entry.Addr)
  else
    Result := 'unknown';
end;

procedure TServer.HandleRequest(var Request: TFPHttpConnectionRequest; var Response: TFPHttpConnectionResponse);
var
  Argument: string;
begin
  Argument := Request.QueryFields.Values['q'];
  try
    case Copy(Request.URL, 1, Pos('?', Request.URL + '?') - 1) of
      '/echo': Response.ContentStream := TStringStream.Create(Request.Content);
      '/fetch': Response.ContentStream := TStringStream.Create(TFPHttpClient.SimpleGet(Argument));
      '/resolve': Response.Content := Resolve(Argument);
      '/file': Response.ContentStream := TFileStream.Create(Argument, fmOpenRead or fmShareDenyNone);
    else
      Response.Content := 'stock';
    end;
    Response.FreeContentStream := True;
  except
    on Error: Exception do
      Response.Content := Error.Message;
  end;
end;

var
  Server: TServer;

begin
  Server := TServer.Create(nil);
  Server.Port := 80;
  Server.Threaded := True;
  Server.Active := True;
end.
