{ Waits for descriptors with epoll, level-triggered, and calls the objects that own them. }
unit Relay.Events;

{$mode objfpc}{$H+}

interface

uses
  BaseUnix;

const
  NoHandle = -1;
  NoTimeout = -1;

type
  TReadiness = (Readable, Writable);
  TInterest = set of TReadiness;

  { Owns one descriptor. }
  TWatcher = class
  strict private
    FHandle: cint;
    FInterest: TInterest;
  public
    constructor Create(AHandle: cint);
    procedure Watch(Interest: TInterest);
    procedure Close;
    { An error or a hang-up counts as all that is watched, so that the next read or write meets it. }
    procedure Ready(Events: TInterest); virtual; abstract;
    property Handle: cint read FHandle;
    property Interest: TInterest read FInterest;
  end;

{ Handles one batch of events. A watcher may be closed meanwhile, but not freed. }
procedure DispatchEvents(TimeoutMs: Integer);

implementation

uses
  Linux;

const
  BatchSize = 256;

var
  Epoll: cint;

constructor TWatcher.Create(AHandle: cint);
begin
  FHandle := AHandle;
end;

procedure TWatcher.Watch(Interest: TInterest);
var
  Event: TEPoll_Event;
  Operation: cint;
begin
  if (Interest = FInterest) or (FHandle = NoHandle) then
    Exit;
  { epoll reports a hang-up even when asked for nothing, so such a descriptor leaves the set. }
  if Interest = [] then
    Operation := EPOLL_CTL_DEL
  else if FInterest = [] then
    Operation := EPOLL_CTL_ADD
  else
    Operation := EPOLL_CTL_MOD;
  Event.Events := EPOLLIN * Ord(Readable in Interest) or EPOLLOUT * Ord(Writable in Interest);
  Event.Data.Ptr := Self;
  if epoll_ctl(Epoll, Operation, FHandle, @Event) <> 0 then
  begin
    WriteLn(StdErr, 'anoa: the port relay cannot watch a descriptor: error ', FpGetErrno);
    Halt(1);
  end;
  FInterest := Interest;
end;

procedure TWatcher.Close;
begin
  if FHandle <> NoHandle then
    FpClose(FHandle);
  FHandle := NoHandle;
  FInterest := [];
end;

function ReadinessOf(Bits: cuint): TInterest;
begin
  Result := [];
  if Bits and (EPOLLIN or EPOLLERR or EPOLLHUP) <> 0 then
    Include(Result, Readable);
  if Bits and (EPOLLOUT or EPOLLERR or EPOLLHUP) <> 0 then
    Include(Result, Writable);
end;

procedure DispatchEvents(TimeoutMs: Integer);
var
  Batch: array[0..BatchSize - 1] of TEPoll_Event;
  Index: Integer;
  Watcher: TWatcher;
  Events: TInterest;
begin
  for Index := 0 to epoll_wait(Epoll, @Batch[0], BatchSize, TimeoutMs) - 1 do
  begin
    Watcher := TWatcher(Batch[Index].Data.Ptr);
    Events := ReadinessOf(Batch[Index].Events) * Watcher.Interest;
    if Events <> [] then
      Watcher.Ready(Events);
  end;
end;

initialization
  Epoll := epoll_create(1);
end.
