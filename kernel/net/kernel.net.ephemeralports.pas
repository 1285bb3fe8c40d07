{ Chooses the ports that nobody asked for by number, for TCP, UDP and vsock.

  The port of an outgoing connection leaves its core's number when it is divided by the number of cores. So the cores
  never choose the same one, and whichever receives an answer knows where it belongs. }
unit Kernel.Net.EphemeralPorts;

{$include kernel.inc}

interface

uses
  Kernel.Net.Addresses;

const
  { Those of vsock lie above the ports on which one can listen. }
  FirstEphemeralPort: array[TAddressFamily] of DWord = (32768, 65536);
  LastEphemeralPort: array[TAddressFamily] of DWord = (65535, High(LongInt));

type
  TPortTest = function(Port: DWord): Boolean is nested;

{ One of that core's ports for which IsFree holds, or 0. Start says where the search begins: for IP, an outsider must
  not be able to guess it (RFC 6056, 3.3.1). }
function ChooseEphemeralPort(Family: TAddressFamily; Start: DWord; IsFree: TPortTest; Core: Integer = 0;
  CoreCount: Integer = 1): DWord;
function CoreOfEphemeralPort(Port: DWord; CoreCount: Integer): Integer; inline;

implementation

function ChooseEphemeralPort(Family: TAddressFamily; Start: DWord; IsFree: TPortTest; Core, CoreCount: Integer): DWord;
var
  First, Count, Step: SizeInt;
begin
  First := (FirstEphemeralPort[Family] + CoreCount - 1) div CoreCount;
  Count := (SizeInt(LastEphemeralPort[Family]) + 1) div CoreCount - First;
  for Step := 0 to Count - 1 do
  begin
    Result := (First + (Start + Step) mod Count) * CoreCount + Core;
    if IsFree(Result) then
      Exit;
  end;
  Result := 0;
end;

function CoreOfEphemeralPort(Port: DWord; CoreCount: Integer): Integer;
begin
  Result := Port mod DWord(CoreCount);
end;

end.
