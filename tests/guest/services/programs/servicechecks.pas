{ What the guests that test Anoa.Service share: waiting, expecting errors, and a client that blocks. }
unit ServiceChecks;

{$mode objfpc}{$H+}
{$modeswitch advancedrecords}

interface

uses
  SysUtils, Anoa.Service;

type
  TCondition = function: Boolean;

  { Adds what its connections receive to Heard. }
  TCaller = class(TMicroservice)
    Heard: string;
    Closes: Integer;
    procedure OnReceive(Connection: TConnection); override;
    procedure OnClose(Connection: TConnection); override;
  end;

  TClient = record
    Socket: LongInt;
    procedure Say(const Text: string);
    { Without its line feed; or what came before the connection ended. }
    function Line: string;
    function Ask(const Question: string): string;
    procedure Finish;
    procedure Close;
  end;

function Dial(Port: Word): TClient;
procedure WaitUntil(Condition: TCondition; const What: string);
procedure WaitForCount(Service: TMicroservice; Count: Integer);
{ The exception's class name and message must contain Expected. }
procedure CheckRaises(Action: TProcedure; const Expected: string);

implementation

uses
  Sockets, GuestChecks;

procedure TCaller.OnReceive(Connection: TConnection);
begin
  Heard := Heard + Connection.ReadAll;
end;

procedure TCaller.OnClose(Connection: TConnection);
begin
  Inc(Closes);
end;

function Dial(Port: Word): TClient;
var
  Address: TInetSockAddr;
begin
  Address := Default(TInetSockAddr);
  Address.sin_family := AF_INET;
  Address.sin_port := htons(Port);
  Address.sin_addr := StrToNetAddr('127.0.0.1');
  Result.Socket := fpSocket(AF_INET, SOCK_STREAM, 0);
  fpConnect(Result.Socket, @Address, SizeOf(Address));
end;

procedure TClient.Say(const Text: string);
begin
  fpSend(Socket, PChar(Text), Length(Text), 0);
end;

function TClient.Line: string;
var
  Letter: Char;
begin
  Result := '';
  while (fpRecv(Socket, @Letter, 1, 0) = 1) and (Letter <> #10) do
    Result := Result + Letter;
end;

function TClient.Ask(const Question: string): string;
begin
  Say(Question + #10);
  Result := Line;
end;

procedure TClient.Finish;
begin
  fpShutdown(Socket, SHUT_WR);
end;

procedure TClient.Close;
begin
  CloseSocket(Socket);
end;

{ False after a minute. }
function KeepWaiting(Began: QWord): Boolean;
begin
  Sleep(2);
  Result := GetTickCount64 - Began < 60000;
end;

procedure WaitUntil(Condition: TCondition; const What: string);
var
  Began: QWord;
begin
  Began := GetTickCount64;
  while not Condition() do
    Check(KeepWaiting(Began), What);
end;

procedure WaitForCount(Service: TMicroservice; Count: Integer);
var
  Began: QWord;
begin
  Began := GetTickCount64;
  while Service.ConnectionCount <> Count do
    Check(KeepWaiting(Began), Format('%s comes to have %d connections', [Service.ClassName, Count]));
end;

procedure CheckRaises(Action: TProcedure; const Expected: string);
var
  Message: string;
begin
  Message := 'no exception';
  try
    Action();
  except
    on Error: Exception do
      Message := Error.ClassName + ': ' + Error.Message;
  end;
  Check(Pos(Expected, Message) > 0, '"' + Message + '" says "' + Expected + '"');
end;

end.
