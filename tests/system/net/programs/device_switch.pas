{ Echoes on port 80. A digit on port 81 moves the interface to the device of that number; the answer describes it. }
program device_switch;

uses
  SysUtils, Anoa.Cores, Anoa.Service, Kernel.Net.Link.Devices, Kernel.Net.PerCore.Interfaces;

type
  TEcho = class(TMicroservice)
    procedure OnReceive(Connection: TConnection); override;
  end;

  TSwitch = class(TMicroservice)
    procedure OnReceive(Connection: TConnection); override;
  end;

procedure TEcho.OnReceive(Connection: TConnection);
begin
  Connection.Write(Connection.ReadAll);
end;

procedure Attach(Device: Pointer);
begin
  DetachDevice;
  AttachDevice(PNetDevice(Device)^);
end;

procedure TSwitch.OnReceive(Connection: TConnection);
var
  Device: PNetDevice;
begin
  Device := NetDevice(StrToInt(Connection.ReadAll));
  CallOn(0, @Attach, Device);
  Connection.Write(Format('%d %s'#10, [Device^.Link.Mtu, BoolToStr(Device^.Link.Offloads <> [], 'offloads', 'plain')]));
end;

begin
  StartService(TEcho, 80);
  StartService(TSwitch, 81);
  WaitForShutdown;
end.
