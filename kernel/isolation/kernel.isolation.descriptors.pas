{ Which descriptors an isolated handler may use, and the closing of those that it leaves open. }
unit Kernel.Isolation.Descriptors;

{$include kernel.inc}

interface

uses
  Kernel.Isolation.Cells;

procedure GuardDescriptors;
{ May wait. }
procedure CloseDescriptorsOf(Cell: PCell);

implementation

uses
  Kernel.Fs.Descriptors, Kernel.Fs.OpenFiles, Kernel.Sched.Confinement;

var
  Owners: array[0..MaxDescriptors - 1] of PCell;

function Permits(Action: TDescriptorAction; Descriptor: LongInt; OpenFile: POpenFile): Boolean;
var
  Cell, Owner: PCell;
begin
  Cell := CurrentCell;
  Owner := Owners[Descriptor];
  Result := (Cell = nil) or (Owner = Cell) or (Action = Opening)
    or (Action = Using) and (Owner = nil) and (OpenFile^.Kind <> SocketFile);
  if not Result then
  begin
    { Closing a file of the snapshot closes it only for this handler, which is to say not at all. }
    if Action = Using then
      PConfinement(Cell)^.Forbidden :=
        'Using a socket that was opened before the snapshot, or another handler''s file,';
  end
  else if (Action = Closing) and (Owner <> nil) then
  begin
    Owners[Descriptor] := nil;
    InterlockedDecrement(Owner^.OpenDescriptors);
  end
  else if (Action = Opening) and (Cell <> nil) then
  begin
    Owners[Descriptor] := Cell;
    InterlockedIncrement(Cell^.OpenDescriptors);
  end;
end;

procedure GuardDescriptors;
begin
  DescriptorGuard := @Permits;
end;

procedure CloseDescriptorsOf(Cell: PCell);
var
  Descriptor: LongInt = 0;
begin
  while (Cell^.OpenDescriptors > 0) and (Descriptor < MaxDescriptors) do
  begin
    if Owners[Descriptor] = Cell then
      CloseDescriptor(Descriptor);
    Inc(Descriptor);
  end;
end;

end.
