{ Each connection keeps a list of its lines in a global. }
program IsolatedService;

uses
  SysUtils, Anoa.Service;

type
  TNotes = class(TMicroservice)
    procedure OnStart; override;
    procedure OnReceive(Connection: TConnection); override;
    procedure OnClose(Connection: TConnection); override;
  end;

var
  Notes: string = 'start';

procedure TNotes.OnStart;
begin
  IsolateConnections(1000);
end;

procedure TNotes.OnReceive(Connection: TConnection);
var
  Line: string;
begin
  while Connection.ReadLine(Line) do
  begin
    Notes := Notes + ' ' + Line;
    while Line = 'hang' do
      ;
    if Line = 'raise' then
      raise Exception.Create('as asked');
    Connection.Write(Notes + #10);
  end;
end;

procedure TNotes.OnClose(Connection: TConnection);
begin
  WriteLn('closed with ', Notes);
end;

begin
  StartService(TNotes, 80);
  WaitForShutdown;
end.
