{ Echoes on port 80 and on UDP port 83. On port 81 it names the core that got the connection, and the peer.
  A connection to port 82 makes it call the vsock port 7007 of the host, name its core there, and echo. }
program device_echo;

uses
  SysUtils, Anoa.Cores, Anoa.Service;

type
  TEcho = class(TMicroservice)
    procedure OnReceive(Connection: TConnection); override;
  end;

  TCoreTeller = class(TMicroservice)
    procedure OnAccept(Connection: TConnection); override;
  end;

  TCaller = class(TEcho)
    procedure OnAccept(Connection: TConnection); override;
  end;

  TDatagramEcho = class(TDatagramService)
    procedure OnDatagram(const Datagram: TDatagram); override;
  end;

procedure TDatagramEcho.OnDatagram(const Datagram: TDatagram);
begin
  Datagram.Reply(Datagram.Data);
end;

procedure TEcho.OnReceive(Connection: TConnection);
begin
  Connection.Write(Connection.ReadAll);
end;

procedure TCoreTeller.OnAccept(Connection: TConnection);
begin
  Connection.Write(IntToStr(CurrentCore) + ' ' + Connection.RemoteAddress);
  Connection.Close;
end;

procedure TCaller.OnAccept(Connection: TConnection);
begin
  Connect('vsock:2', 7007).Write(IntToStr(CurrentCore));
  Connection.Close;
end;

begin
  StartService(TEcho, 80);
  StartService(TCoreTeller, 81);
  StartService(TCaller, 82);
  StartService(TDatagramEcho, 83);
  WaitForShutdown;
end.
