{ Rations the handshakes of a core's layers. A step of one costs as much time as dozens of requests, and one that has
  begun holds memory until its peer goes on. So steps wait here and not in the reactor's queue, where they get half of
  a busy core; and only so many handshakes are under way at once. }
unit Kernel.Event.Handshakes;

{$include kernel.inc}

interface

uses
  Kernel.Base.Time, Kernel.Event.Connections;

type
  PHandshake = ^THandshake;

  { A place in a ring, or the ring's head. Next is nil outside of one. }
  PLink = ^TLink;
  TLink = record
    Next, Previous: PLink;
    Owner: PHandshake;
  end;

  THandshake = record
  private
    FWire: PEventConnection;
    FInQueue, FUnderWay: TLink;
    FBeganAt, FStepBeganAt: TInstant;
    FCalled: Boolean;
    { By OtherWork. }
    FCalledAt: TDuration;
  public
    { In each of the wire's turns. If it is False although the wire has news, a turn follows in which it is True. }
    function BeginStep: Boolean;
    procedure EndStep;
    { At any point. }
    procedure Free;
  end;

{ For a wire of this core, which may be reset to make room for others. Nil if there is no memory. }
function NewHandshake(Wire: PEventConnection): PHandshake;

implementation

uses
  Kernel.Arch.Clock, Kernel.Base.Cores, Kernel.Base.Sizes, Kernel.Mem.Objects, Kernel.Mem.Pages, Kernel.Mem.Pressure,
  Kernel.Sched.Threads, Kernel.Sched.Timers;

const
  { What TLS holds between its flights. }
  PagesOfHandshake = 16;
  { So many go on when memory is short, since one of them may bring a health check. }
  FewHandshakes = 4;
  { After so long, a handshake gives its place to one that waits. }
  Tenure = 1 * Second;
  MostCalled = 32;
  RetryDelay = 20 * Millisecond;

type
  PCoreState = ^TCoreState;
  TCoreState = record
    { Those that wait for their first step, and for a later one; and all that have begun. Oldest first. }
    Fresh, Continuing, UnderWay: TLink;
    UnderWayCount: SizeInt;
    { How many steps stand in the reactor's queue, and how many may. }
    Called, Allowed: Integer;
    Spent, MeanStep: TDuration;
    RetryTimer: TTimer;
  end;

var
  States: array[0..MaxCores - 1] of PCoreState;

procedure MakeRing(out Head: TLink);
begin
  Head.Next := @Head;
  Head.Previous := @Head;
  Head.Owner := nil;
end;

procedure Append(var Head, Link: TLink);
begin
  Link.Next := @Head;
  Link.Previous := Head.Previous;
  Head.Previous^.Next := @Link;
  Head.Previous := @Link;
end;

{ False if it was in no ring. }
function Unlink(var Link: TLink): Boolean;
begin
  Result := Link.Next <> nil;
  if not Result then
    Exit;
  Link.Previous^.Next := Link.Next;
  Link.Next^.Previous := Link.Previous;
  Link.Next := nil;
end;

{ A clock that stands still during steps. }
function OtherWork(const Own: TCoreState): TDuration;
begin
  Result := MonotonicNow - Own.Spent;
end;

{ Handshakes may take a quarter of the memory, and leave what new requests need. }
function HasRoom(const Own: TCoreState): Boolean;
var
  WasUrgent: Boolean;
begin
  WasUrgent := CoreIsUrgent;
  SetCoreUrgent(False);
  if Own.UnderWayCount < FewHandshakes then
    Result := MayClaim(ForProgram, PagesOfHandshake)
  else
    Result := (Own.UnderWayCount * PagesOfHandshake * CoreTotal < PageTotal div 4)
      and MayClaim(ForNewWork, (Own.Called + FewHandshakes) * PagesOfHandshake);
  SetCoreUrgent(WasUrgent);
end;

{ Nil if none waits, or there is no room. }
function BeginNext(var Own: TCoreState): PHandshake;
var
  Oldest: PHandshake;
begin
  Result := Own.Fresh.Next^.Owner;
  if Result = nil then
    Exit;
  if HasRoom(Own) then
  begin
    Append(Own.UnderWay, Result^.FUnderWay);
    Inc(Own.UnderWayCount);
    Result^.FBeganAt := RecentNow;
    Exit;
  end;
  Result := nil;
  Oldest := Own.UnderWay.Next^.Owner;
  if (Oldest <> nil) and (RecentNow - Oldest^.FBeganAt > Tenure) then
    Oldest^.FWire^.Reset;
  if not Own.RetryTimer.Running then
    StartTimer(Own.RetryTimer, RecentNow + RetryDelay);
end;

{ Those that have begun come first: their next step frees memory, and makes the earlier ones worth their time. }
procedure CallWaiting(Context: Pointer);
var
  Own: PCoreState absolute Context;
  Handshake: PHandshake;
begin
  while Own^.Called < Own^.Allowed do
  begin
    Handshake := Own^.Continuing.Next^.Owner;
    if Handshake = nil then
      Handshake := BeginNext(Own^);
    if Handshake = nil then
      Exit;
    Unlink(Handshake^.FInQueue);
    Handshake^.FCalled := True;
    Handshake^.FCalledAt := OtherWork(Own^);
    Inc(Own^.Called);
    Handshake^.FWire^.Source.Signal;
  end;
end;

{ Even the first to come goes to the back of the reactor's queue, or all that stand in it would be the first. }
function THandshake.BeginStep: Boolean;
var
  Own: PCoreState;
begin
  Own := States[CoreIndex];
  Result := FCalled;
  if Result then
  begin
    FStepBeganAt := MonotonicNow;
    Own^.Allowed := 1 + Min(Max(OtherWork(Own^) - FCalledAt, 0) div Own^.MeanStep, MostCalled - 1);
  end
  else if (FInQueue.Next = nil) and FWire^.HasNews then
  begin
    if FUnderWay.Next = nil then
      Append(Own^.Fresh, FInQueue)
    else
      Append(Own^.Continuing, FInQueue);
    CallWaiting(Own);
  end;
end;

procedure THandshake.EndStep;
var
  Own: PCoreState;
  Took: TDuration;
begin
  Own := States[CoreIndex];
  Took := MonotonicNow - FStepBeganAt;
  Inc(Own^.Spent, Took);
  Own^.MeanStep := 1 + (7 * Own^.MeanStep + Took) div 8;
  FCalled := False;
  Dec(Own^.Called);
  CallWaiting(Own);
end;

procedure THandshake.Free;
var
  Own: PCoreState;
begin
  Own := States[CoreIndex];
  Unlink(FInQueue);
  Dec(Own^.UnderWayCount, Ord(Unlink(FUnderWay)));
  Dec(Own^.Called, Ord(FCalled));
  FreeObject(@Self);
  CallWaiting(Own);
end;

function NewCoreState: PCoreState;
begin
  Result := AllocateObject(SizeOf(TCoreState));
  if Result = nil then
    Exit;
  MakeRing(Result^.Fresh);
  MakeRing(Result^.Continuing);
  MakeRing(Result^.UnderWay);
  Result^.Allowed := 1;
  Result^.MeanStep := Millisecond;
  Result^.RetryTimer.Handler := @CallWaiting;
  Result^.RetryTimer.Context := Result;
end;

function NewHandshake(Wire: PEventConnection): PHandshake;
begin
  if States[CoreIndex] = nil then
    States[CoreIndex] := NewCoreState;
  Result := nil;
  if States[CoreIndex] <> nil then
    Result := AllocateObject(SizeOf(THandshake));
  if Result = nil then
    Exit;
  Result^.FWire := Wire;
  Result^.FInQueue.Owner := Result;
  Result^.FUnderWay.Owner := Result;
end;

end.
