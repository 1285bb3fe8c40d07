{ Runs a routine as an isolated handler on the last core. }
unit IsolatedCalls;

{$mode objfpc}{$H+}

interface

{ Takes the snapshot. }
procedure StartIsolated(Routine: TProcedure; TimeLimitMs: Integer = 100000);
{ False if the handler did not return. }
function RunIsolated: Boolean;

implementation

uses
  BaseUnix, Sockets, Anoa.Cores, Anoa.Service;

const
  Port = 7;

type
  TIsolated = class(TMicroservice)
    procedure OnStart; override;
    procedure OnAccept(Connection: TConnection); override;
  end;

var
  Handler: TProcedure;
  Limit: Integer;

procedure TIsolated.OnStart;
begin
  IsolateConnections(Limit);
end;

procedure TIsolated.OnAccept(Connection: TConnection);
begin
  Handler();
  Connection.Write('!');
  Connection.Close;
end;

procedure StartIsolated(Routine: TProcedure; TimeLimitMs: Integer);
begin
  Handler := Routine;
  Limit := TimeLimitMs;
  StartService(TIsolated, Port, [CoreCount - 1]);
end;

function RunIsolated: Boolean;
var
  Socket: LongInt;
  Address: TInetSockAddr;
  Answer: Char;
begin
  Address.sin_family := AF_INET;
  Address.sin_port := htons(Port);
  Address.sin_addr := StrToNetAddr('127.0.0.1');
  Socket := FpSocket(AF_INET, SOCK_STREAM, 0);
  Result := (FpConnect(Socket, @Address, SizeOf(Address)) = 0) and (FpRecv(Socket, @Answer, 1, 0) = 1);
  FpClose(Socket);
end;

end.
