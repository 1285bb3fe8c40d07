{ Addresses and time limits as the public network units spell them. }
unit Rtl.Endpoints;

{$include anoa.inc}

interface

uses
  Kernel.Base.Time, Kernel.Net.Addresses;

{ '10.0.2.2', or 'vsock:2'. }
function AddressText(const Endpoint: TEndpoint): string;
{ Accepts what AddressText gives, and 'localhost'. }
function ParseEndpoint(const Address: string; Port: Word; out Endpoint: TEndpoint): Boolean;
{ Never, unless the delay is positive. }
function DeadlineAfter(DelayMs: Integer): TInstant; inline;

implementation

uses
  SysUtils, Kernel.Arch.Clock;

const
  VsockPrefix = 'vsock:';

function AddressText(const Endpoint: TEndpoint): string;
begin
  if Endpoint.Family = VsockFamily then
    Result := VsockPrefix + IntToStr(Endpoint.Address)
  else
    Result := IpAddressText(Endpoint.Address);
end;

function ParseEndpoint(const Address: string; Port: Word; out Endpoint: TEndpoint): Boolean;
begin
  Endpoint := IpEndpoint(LoopbackAddress, Port);
  if Copy(Address, 1, Length(VsockPrefix)) = VsockPrefix then
  begin
    Endpoint.Family := VsockFamily;
    Result := TryStrToDWord(Copy(Address, Length(VsockPrefix) + 1, MaxInt), Endpoint.Address);
  end
  else
    Result := SameText(Address, 'localhost') or ParseIpAddress(Address, Endpoint.Address);
end;

function DeadlineAfter(DelayMs: Integer): TInstant;
begin
  Result := Never;
  if DelayMs > 0 then
    Result := MonotonicNow + DelayMs * Millisecond;
end;

end.
