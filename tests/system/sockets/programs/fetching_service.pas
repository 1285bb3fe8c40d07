{ Each line is an address, which the handler fetches with the stock HTTP client. Port 81 answers such requests. }
program FetchingService;

uses
  SysUtils, fphttpclient, Anoa.Service;

type
  TFetcher = class(TMicroservice)
    procedure OnReceive(Connection: TConnection); override;
  end;

  TPage = class(TMicroservice)
    procedure OnReceive(Connection: TConnection); override;
  end;

  TUdpEcho = class(TDatagramService)
    procedure OnDatagram(const Datagram: TDatagram); override;
  end;

procedure TFetcher.OnReceive(Connection: TConnection);
var
  Url: string;
  Client: TFPHttpClient;
begin
  if not Connection.ReadLine(Url) then
    Exit;
  Client := TFPHttpClient.Create(nil);
  try
    Client.IOTimeout := 60000;
    Connection.Write(Client.Get(Url));
    Connection.Close;
  finally
    Client.Free;
  end;
end;

procedure TPage.OnReceive(Connection: TConnection);
var
  Line: string;
begin
  if Connection.ReadLine(Line) and (Line = '') then
  begin
    Connection.Write('HTTP/1.1 200 OK'#13#10'Content-Length: 6'#13#10#13#10'inside');
    Connection.Close;
  end;
end;

procedure TUdpEcho.OnDatagram(const Datagram: TDatagram);
begin
  Datagram.Reply(Datagram.Data);
end;

begin
  StartService(TPage, 81);
  StartService(TUdpEcho, 7);
  StartService(TFetcher, 80);
  WaitForShutdown;
end.
