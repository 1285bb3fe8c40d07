{ The kernel's messages go to standard output. }
unit Kernel.Console;

{$include kernel.inc}
{$warn 5024 off}

interface

procedure Log(const Parts: array of const);

implementation

uses
  Kernel.Base.Text;

procedure Log(const Parts: array of const);
var
  Line: TLine;
begin
  Line.Clear;
  Line.Add(Parts);
  WriteLn(Copy(Line.Characters, 1, Line.Length));
end;

end.
