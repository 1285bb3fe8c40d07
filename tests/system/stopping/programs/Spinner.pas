{ A service that holds a core for ever on request, and says in which order its cores stop. }
program Spinner;

uses
  SysUtils, Anoa.Cores, Anoa.Service;

type
  TSpinner = class(TMicroservice)
    procedure OnAccept(Connection: TConnection); override;
    procedure OnStop; override;
  end;

procedure SpinForEver;
begin
  WriteLn('spinning');
  repeat
  until False;
end;

procedure TSpinner.OnAccept(Connection: TConnection);
begin
  if CurrentCore = StrToInt(ParamStr(1)) then
    SpinForEver;
  Connection.Close;
end;

procedure TSpinner.OnStop;
begin
  Yield;
  WriteLn('stopped ', CurrentCore);
end;

begin
  StartService(TSpinner, 80, AllCores);
  WaitForShutdown;
end.
