{ A core's listeners. Every transport looks here, so a listener gets the connections of all of them. }
unit Kernel.Net.Listeners;

{$include kernel.inc}

interface

uses
  Kernel.Base.Readiness, Kernel.Net.Addresses, Kernel.Net.Streams;

type
  PListener = ^TListener;
  TListener = record
  private
    FFirst, FLast: PStream;
    FWaiting: Integer;
    FNext: PListener;
  public
    { They hear of each connection that becomes ready to accept. }
    Watchers: TWatchList;
    Port: Word;
    { AnyAddress, or the only IP address at which it listens. }
    Address: TIpAddress;
    { The most connections that may wait to be accepted. }
    Backlog: Integer;
    { Once set, new connections are refused, while handshakes under way still complete. }
    Refusing: Boolean;
    { The oldest waiting connection, or nil. It may already hold bytes, or have finished or failed. }
    function Accept: PStream;
    { For transports: offer a connection only while there is room. }
    function HasRoom: Boolean; inline;
    procedure Offer(Stream: PStream);
    property Waiting: Integer read FWaiting;
  end;

  { All zeroes is an empty table. }
  PListenerTable = ^TListenerTable;
  TListenerTable = record
  private
    FFirst: PListener;
  public
    procedure Add(Listener: PListener);
    { Also resets the connections that were not accepted. }
    procedure Remove(Listener: PListener);
    function Find(const Local: TEndpoint): PListener;
  end;

implementation

function TListener.Accept: PStream;
begin
  Result := FFirst;
  if Result <> nil then
  begin
    FFirst := Result^.NextAccepted;
    Dec(FWaiting);
  end;
end;

function TListener.HasRoom: Boolean;
begin
  Result := FWaiting < Backlog;
end;

procedure TListener.Offer(Stream: PStream);
begin
  Stream^.NextAccepted := nil;
  if FFirst = nil then
    FFirst := Stream
  else
    FLast^.NextAccepted := Stream;
  FLast := Stream;
  Inc(FWaiting);
  Watchers.Notify;
end;

procedure TListenerTable.Add(Listener: PListener);
begin
  Listener^.FNext := FFirst;
  FFirst := Listener;
end;

procedure TListenerTable.Remove(Listener: PListener);
var
  Link: ^PListener;
begin
  Link := @FFirst;
  while Link^ <> Listener do
    Link := @Link^^.FNext;
  Link^ := Listener^.FNext;
  while Listener^.Waiting > 0 do
    Listener^.Accept^.Abort;
end;

function TListenerTable.Find(const Local: TEndpoint): PListener;
begin
  Result := FFirst;
  while (Result <> nil) and (Result^.Port <> Local.Port) do
    Result := Result^.FNext;
  if (Result <> nil) and (Result^.Address <> AnyAddress)
    and ((Local.Family <> Ipv4Family) or (Local.Address <> Result^.Address)) then
    Result := nil;
end;

end.
