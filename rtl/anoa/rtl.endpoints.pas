{ Addresses, errors and time limits as the public network units spell them. }
unit Rtl.Endpoints;

{$include anoa.inc}

interface

uses
  Kernel.Base.Errno, Kernel.Base.Time, Kernel.Net.Addresses;

{ '10.0.2.2', or 'vsock:2'. }
function AddressText(const Endpoint: TEndpoint): string;
{ Accepts what AddressText gives, and 'localhost'. }
function ParseEndpoint(const Address: string; Port: Word; out Endpoint: TEndpoint): Boolean;
function NetErrorText(Error: TResult): PChar;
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
    Result := VsockPrefix + IntToStr(Endpoint.Cid)
  else
    Result := IpAddressText(Endpoint.Address);
end;

function ParseEndpoint(const Address: string; Port: Word; out Endpoint: TEndpoint): Boolean;
var
  Cid: DWord;
begin
  Endpoint := IpEndpoint(LoopbackAddress, Port);
  if Copy(Address, 1, Length(VsockPrefix)) = VsockPrefix then
  begin
    Result := TryStrToDWord(Copy(Address, Length(VsockPrefix) + 1, MaxInt), Cid);
    Endpoint := VsockEndpoint(Cid, Port);
  end
  else
    Result := SameText(Address, 'localhost') or ParseIpAddress(Address, Endpoint.Address);
end;

function NetErrorText(Error: TResult): PChar;
begin
  case -Error of
    Success: Result := 'no error';
    ECONNREFUSED: Result := 'connection refused';
    ECONNRESET: Result := 'connection reset by the peer';
    ETIMEDOUT: Result := 'connection timed out';
    EHOSTUNREACH: Result := 'host unreachable';
    ENETUNREACH: Result := 'network unreachable';
    EADDRINUSE: Result := 'port in use';
    EADDRNOTAVAIL: Result := 'no free port';
    ENOBUFS, ENOMEM: Result := 'out of memory';
    EMSGSIZE: Result := 'datagram too long';
    EFAULT: Result := 'bad address';
  else
    Result := 'unknown error';
  end;
end;

function DeadlineAfter(DelayMs: Integer): TInstant;
begin
  Result := Never;
  if DelayMs > 0 then
    Result := MonotonicNow + DelayMs * Millisecond;
end;

end.
