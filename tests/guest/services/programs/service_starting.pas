{ A service has an instance on each of its cores, or says why it cannot start. }
program ServiceStarting;

uses
  SysUtils, Anoa.Cores, Anoa.Service, GuestChecks, ServiceChecks;

type
  TSound = class(TMicroservice)
    Core: Integer;
    SettingsInCreate: TObject;
    constructor Create; override;
  end;

  TBroken = class(TMicroservice)
    procedure OnStart; override;
  end;

constructor TSound.Create;
begin
  inherited Create;
  Core := CurrentCore;
  SettingsInCreate := Settings;
end;

procedure TBroken.OnStart;
begin
  raise EConvertError.Create('bad settings');
end;

var
  Service: TService;
  Settings: TObject;
  Core: Integer;

procedure StartBroken;
begin
  StartService(TBroken, 7);
end;

procedure StartAgain;
begin
  StartService(TSound, 7);
end;

procedure StartOnMissingCore;
begin
  StartService(TSound, 8, [0, CoreCount]);
end;

begin
  CheckRaises(@StartBroken, 'bad settings');
  Settings := TObject.Create;
  Service := StartService(TSound, 7, AllCores, Settings);
  Check((Service.Cores = [0..CoreCount - 1]) and (Service.Local = Service[0]), 'a service is on all cores');
  for Core in Service.Cores do
    Check((TSound(Service[Core]).Core = Core) and (TSound(Service[Core]).SettingsInCreate = Settings),
      'an instance is made on its core, with the settings');
  Check((Service[CoreCount] = nil) and (Service[-1] = nil), 'other cores have none');
  CheckRaises(@StartAgain, 'port 7: port in use');
  CheckRaises(@StartOnMissingCore, 'one or more of the cores');
  WriteLn('finished');
end.
