{ Anoa.Guest for a Linux program: a clock that moves 1 ms at each reading, and reports that a test can read. }
unit Anoa.Guest;

{$include anoa.inc}

interface

var
  LastReport: string;

function MonotonicNs: Int64;
procedure ReportException(const Context: string);
procedure ForbidIfIsolated(const Action: string);

implementation

uses
  SysUtils;

var
  Readings: Int64;

function MonotonicNs: Int64;
begin
  Inc(Readings);
  Result := Readings * 1000000;
end;

procedure ReportException(const Context: string);
begin
  LastReport := Context + ': ' + ExceptObject.ClassName;
end;

procedure ForbidIfIsolated(const Action: string);
begin
  Assert(Action <> '');
end;

end.
