{ The way from a connection to its session, and the errors of misuse. They are raised from routines of their own,
  so that the callers' paths hold no strings. }
unit Rtl.Service.Checks;

{$include anoa.inc}

interface

uses
  SysUtils, Kernel.Base.Cores, Kernel.Event.Connections;

type
  EServiceError = class(Exception);

{ A connection is its session, seen as an object. Raises on any core but its own. }
function LocalSession(Connection: TObject): PSession; inline;
procedure RaiseWrongCore(What: PChar; Owner: Integer);
procedure RaiseOutOfRange(What: PChar; Value, Lowest, Highest: Int64);

implementation

function LocalSession(Connection: TObject): PSession;
begin
  Result := PSession(Connection);
  if Result^.Core <> CoreIndex then
    RaiseWrongCore('connection', Result^.Core);
end;

procedure RaiseWrongCore(What: PChar; Owner: Integer);
begin
  raise EServiceError.CreateFmt('A %s of core %d was used on core %d; reach it with CallOn', [What, Owner, CoreIndex]);
end;

procedure RaiseOutOfRange(What: PChar; Value, Lowest, Highest: Int64);
begin
  raise EServiceError.CreateFmt('%s is %d, but must be from %d to %d', [What, Value, Lowest, Highest]);
end;

end.
