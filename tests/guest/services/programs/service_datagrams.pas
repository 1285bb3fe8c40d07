{ The handlers of datagrams overlap, and an exception ends only its own. }
program ServiceDatagrams;

uses
  SysUtils, Anoa.Cores, Anoa.Service, GuestChecks, ServiceChecks;

type
  TShouter = class(TDatagramService)
    procedure OnDatagram(const Datagram: TDatagram); override;
  end;

  TAsker = class(TDatagramService)
    procedure OnStart; override;
    procedure OnDatagram(const Datagram: TDatagram); override;
  end;

var
  Answers: string;

procedure TShouter.OnDatagram(const Datagram: TDatagram);
begin
  if Datagram.Data = 'raise' then
    raise Exception.Create('a bad datagram');
  while (Datagram.Data = 'slow') and (Answers = '') do
    Sleep(1);
  Datagram.Reply(UpperCase(Datagram.Data));
end;

procedure TAsker.OnStart;
begin
  Send('127.0.0.1', 53, 'raise');
  Send('127.0.0.1', 53, 'slow');
  Send('localhost', 53, 'quick');
end;

procedure TAsker.OnDatagram(const Datagram: TDatagram);
begin
  Answers := Answers + Format('%s from %s:%d;', [Datagram.Data, Datagram.RemoteAddress, Datagram.RemotePort]);
end;

function BothAnswered: Boolean;
begin
  Result := Answers = 'QUICK from 127.0.0.1:53;SLOW from 127.0.0.1:53;';
end;

begin
  StartService(TShouter, 53);
  StartService(TAsker, 0, [CoreCount - 1]);
  WaitUntil(@BothAnswered, 'a datagram overtakes one whose handler waits');
  WriteLn('finished');
end.
