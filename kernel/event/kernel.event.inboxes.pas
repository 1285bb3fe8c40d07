{ An inbox feeds the datagrams of a UDP port to the event loop, one an event. Datagrams have no order to keep, so
  unlike a connection's, its handlers may overlap. }
unit Kernel.Event.Inboxes;

{$include kernel.inc}

interface

uses
  Kernel.Base.Readiness, Kernel.Event.Reactor, Kernel.Net.Addresses, Kernel.Net.Udp.Mailboxes;

const
  { While so many of an inbox's handlers wait, further datagrams stay in its mailbox. }
  MaxWaitingHandlers = 1024;

type
  PInbox = ^TInbox;
  { Drops the first datagram from the mailbox, whatever happens; after that it may wait. }
  TInboxHandler = procedure(Inbox: PInbox);

  TInbox = record
  private
    { First, so that the source's address is the inbox's. }
    FSource: TEventSource;
    FHandler: TInboxHandler;
    FHandlers: Integer;
    FWatch: TWatch;
  public
    Mailbox: PMailbox;
    Instance: Pointer;
    Core: Integer;
    { Until then, datagrams only collect. }
    procedure Serve(Handler: TInboxHandler);
    function Send(const Remote: TEndpoint; Data: PByte; Count: SizeInt): TNetError;
  end;

{ On a port that is reserved for this core. Nil if there is no memory. }
function NewInbox(Port: Word): PInbox;

implementation

uses
  Kernel.Base.Cores, Kernel.Mem.Objects, Kernel.Net.Ports, Kernel.Net.Socket.Routes, Kernel.Net.Udp.Datagrams;

function NewInbox(Port: Word): PInbox;
begin
  Result := AllocateObject(SizeOf(TInbox));
  if Result = nil then
    Exit;
  Result^.Core := CoreIndex;
  Result^.Mailbox := OpenMailbox(AnyAddress, Port);
  if Result^.Mailbox = nil then
  begin
    FreeObject(Result);
    Result := nil;
  end;
end;

procedure Wake(Context: Pointer);
var
  Inbox: PInbox absolute Context;
begin
  if Inbox^.Mailbox^.Waiting > 0 then
    Inbox^.FSource.Signal;
end;

procedure EndHandler(Source: PEventSource);
begin
  Dec(PInbox(Source)^.FHandlers);
  Wake(Source);
end;

procedure Run(Source: PEventSource);
var
  Inbox: PInbox absolute Source;
begin
  Source^.Done;
  if Quiescing or (Inbox^.Mailbox^.Waiting = 0) or (Inbox^.FHandlers = MaxWaitingHandlers) then
    Exit;
  Inc(Inbox^.FHandlers);
  if Inbox^.Mailbox^.Waiting > 1 then
    Source^.Signal;
  Inbox^.FHandler(Inbox);
  EndHandler(Source);
end;

procedure TInbox.Serve(Handler: TInboxHandler);
begin
  FHandler := Handler;
  FSource.Loop := LocalReactor;
  FSource.Handler := @Run;
  FSource.Recover := @EndHandler;
  Mailbox^.Watchers.Add(FWatch, @Wake, @Self);
  DatagramPorts.Serve(Mailbox^.Local.Port);
  Wake(@Self);
end;

function TInbox.Send(const Remote: TEndpoint; Data: PByte; Count: SizeInt): TNetError;
begin
  WaitForRoute(Remote);
  Result := SendDatagram(Mailbox, Remote, Data, Count);
end;

end.
