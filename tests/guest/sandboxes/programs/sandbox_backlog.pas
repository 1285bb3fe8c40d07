{ What a handler has written and its client has not taken counts against its memory limit. }
program SandboxBacklog;

uses
  SysUtils, Sockets, Anoa.Service, GuestChecks;

type
  TFlooder = class(TMicroservice)
    procedure OnStart; override;
    procedure OnAccept(Connection: TConnection); override;
    procedure OnClose(Connection: TConnection); override;
  end;

procedure TFlooder.OnStart;
begin
  IsolateConnections(100000, 1 shl 20);
end;

procedure TFlooder.OnAccept(Connection: TConnection);
begin
  repeat
    Connection.Write(StringOfChar('x', 1000));
  until False;
end;

procedure TFlooder.OnClose(Connection: TConnection);
begin
  WriteLn(Connection.Pending);
  CreateDir('/tmp/closed');
end;

var
  Address: TInetSockAddr;
begin
  StartService(TFlooder, 7);
  Address.sin_family := AF_INET;
  Address.sin_port := htons(7);
  Address.sin_addr := StrToNetAddr('127.0.0.1');
  Check(FpConnect(FpSocket(AF_INET, SOCK_STREAM, 0), @Address, SizeOf(Address)) = 0, 'the client connects');
  while not DirectoryExists('/tmp/closed') do
    Sleep(1);
  WriteLn('finished');
end.
