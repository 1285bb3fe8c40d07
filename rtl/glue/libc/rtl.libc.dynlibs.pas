{ Says what to do when LoadLibrary misses a library. The host has it, so the bare "cannot be loaded" of a binding would
  puzzle its user. }
unit Rtl.Libc.Dynlibs;
{%link-when unit dynlibs}

{$include anoa.inc}

interface

implementation

uses
  BaseUnix, dynlibs, Kernel.Console;

const
  { Where the builder puts them. }
  Libraries = '/usr/lib/x86_64-linux-gnu/';
  { A binding may try one name after the other, and do so for each request. }
  MostHints = 3;

var
  Stock: TDynLibsManager;
  Hints: LongInt;

function Load(const Name: RawByteString): TLibHandle;
begin
  Result := Stock.LoadLibraryA(Name);
  if (Result = NilHandle) and (Hints < MostHints) and (FpAccess(Name, F_OK) <> 0)
    and (FpAccess(Libraries + Name, F_OK) <> 0) and (InterlockedIncrement(Hints) <= MostHints) then
    Log(['the library ', PChar(Name), ' is not in the image; if the program needs it, build with --lib ', PChar(Name)]);
end;

function LoadByUnicode(const Name: UnicodeString): TLibHandle;
begin
  Result := Load(UTF8Encode(Name));
end;

procedure Install;
var
  Manager: TDynLibsManager;
begin
  GetDynLibsManager(Stock);
  Manager := Stock;
  Manager.LoadLibraryA := @Load;
  Manager.LoadLibraryU := @LoadByUnicode;
  SetDynLibsManager(Manager);
end;

initialization
  Install;
end.
