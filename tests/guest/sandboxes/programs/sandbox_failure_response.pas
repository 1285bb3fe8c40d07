{ The response to a failure comes after the killed handler's files are closed. }
program SandboxFailureResponse;

uses
  SysUtils, Sockets, Anoa.Service, GuestChecks;

type
  TLocker = class(TMicroservice)
    procedure OnStart; override;
    procedure OnAccept(Connection: TConnection); override;
    procedure Respond(Connection: TConnection; Failure: TRequestFailure);
  end;

function Lock: Boolean;
begin
  Result := FileOpen('/tmp/log', fmOpenWrite or fmShareExclusive) >= 0;
end;

procedure TLocker.OnStart;
begin
  IsolateRequests(Self, 500, @Respond);
end;

procedure TLocker.OnAccept(Connection: TConnection);
begin
  Check(Lock, 'the handler gets the lock');
  Sleep(100000);
end;

procedure TLocker.Respond(Connection: TConnection; Failure: TRequestFailure);
begin
  Connection.Write(BoolToStr(Lock, 'y', 'n'));
end;

var
  Socket: LongInt;
  Address: TInetSockAddr;
  Answer: Char = ' ';
begin
  FileClose(FileCreate('/tmp/log'));
  StartService(TLocker, 7);
  Address.sin_family := AF_INET;
  Address.sin_port := htons(7);
  Address.sin_addr := StrToNetAddr('127.0.0.1');
  Socket := FpSocket(AF_INET, SOCK_STREAM, 0);
  FpConnect(Socket, @Address, SizeOf(Address));
  FpRecv(Socket, @Answer, 1, 0);
  CheckEqual(Answer, 'y', 'and so does the response');
  WriteLn('finished');
end.
