{ Counts the guest's open HTTP connections, of all ports together. }
unit Services.Http.Core.Connections;

{$include anoa.inc}

interface

{ False if the new connection is one more than the limit. It counts either way, until it is closed. }
function CountOpened(Limit: Int64): Boolean;
procedure CountClosed;
function OpenConnections: Int64;

implementation

uses
  Anoa.Cores, Anoa.Guest;

var
  Open: TCounters;

{ The other cores' counts cost a cache miss each, so they are read only once this core has a good part of its share. }
function CountOpened(Limit: Int64): Boolean;
begin
  Open.Add(0);
  Result := (Open.Local(0) * CoreCount * 8 <= Limit) or (Open.Total(0) <= Limit);
end;

procedure CountClosed;
begin
  Open.Add(0, -1);
end;

function OpenConnections: Int64;
begin
  Result := Open.Total(0);
end;

initialization
  Open := TCounters.Create(1);
end.
