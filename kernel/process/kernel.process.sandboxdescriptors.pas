{ Which descriptors an isolated handler may use, and the closing of those that it leaves open. }
unit Kernel.Process.SandboxDescriptors;

{$include kernel.inc}

interface

uses
  Kernel.Process.Sandboxes;

procedure GuardDescriptors;
{ May wait. }
procedure CloseDescriptorsOf(Sandbox: PSandbox);

implementation

uses
  Kernel.Process, Kernel.Process.Descriptors, Kernel.Process.Files;

var
  Owners: array[0..MaxDescriptors - 1] of PSandbox;

function Permits(Action: TDescriptorAction; Descriptor: LongInt; OpenFile: POpenFile): Boolean;
var
  Sandbox, Owner: PSandbox;
begin
  Sandbox := CurrentSandbox;
  Owner := Owners[Descriptor];
  Result := (Sandbox = nil) or (Owner = Sandbox) or (Action = Opening)
    or (Action = Using) and (Owner = nil) and (OpenFile^.Kind <> SocketFile);
  if not Result then
  begin
    { Closing a file of the snapshot closes it only for this handler, which is to say not at all. }
    if Action = Using then
      CurrentProcess^.Forbidden :=
        'Using a socket that was opened before the snapshot, or another handler''s file,';
  end
  else if (Action = Closing) and (Owner <> nil) then
  begin
    Owners[Descriptor] := nil;
    InterlockedDecrement(Owner^.OpenDescriptors);
  end
  else if (Action = Opening) and (Sandbox <> nil) then
  begin
    Owners[Descriptor] := Sandbox;
    InterlockedIncrement(Sandbox^.OpenDescriptors);
  end;
end;

procedure GuardDescriptors;
begin
  DescriptorGuard := @Permits;
end;

procedure CloseDescriptorsOf(Sandbox: PSandbox);
var
  Descriptor: LongInt = 0;
begin
  while (Sandbox^.OpenDescriptors > 0) and (Descriptor < MaxDescriptors) do
  begin
    if Owners[Descriptor] = Sandbox then
      CloseDescriptor(Descriptor);
    Inc(Descriptor);
  end;
end;

end.
