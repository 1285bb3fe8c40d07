{ Timers in order of their deadlines: a pairing heap whose nodes lie inside their owners, so nothing
  is allocated. Starting a timer takes constant time; ending one, logarithmic time on average. }
unit Kernel.Sched.Timers;

{$include kernel.inc}

interface

uses
  Kernel.Base.Time;

type
  PTimer = ^TTimer;
  TTimerHandler = procedure(Context: Pointer);

  { All zeroes is a timer that is not running. It must not move while it runs. }
  TTimer = record
  private
    { Its place in the heap. The deadline may have moved on from there. }
    FKey, FDeadline: TInstant;
    FFirstChild, FNext: PTimer;
    { The sibling before this one, else the parent. The root points to itself. }
    FPrevious: PTimer;
  public
    Handler: TTimerHandler;
    Context: Pointer;
    function Running: Boolean; inline;
    property Deadline: TInstant read FDeadline;
  end;

  { All zeroes is an empty queue. }
  TTimerQueue = record
  strict private
    FRoot: PTimer;
    procedure Insert(Heap: PTimer);
  public
    { Starts the timer, or moves it if it is running. }
    procedure Start(var Timer: TTimer; Deadline: TInstant);
    { The same for a deadline that keeps receding: a later one is only noted, until the timer comes first. }
    procedure StartLazily(var Timer: TTimer; Deadline: TInstant); inline;
    { Does nothing if the timer is not running. }
    procedure Cancel(var Timer: TTimer);
    { Makes NextDeadline exact, unless very many timers have receded. }
    procedure Settle;
    { No timer is due sooner. }
    function NextDeadline: TInstant; inline;
    { Calls the handlers that are due, earliest first, and says whether there were any. }
    function RunDue(Now: TInstant): Boolean;
  end;

implementation

function TTimer.Running: Boolean;
begin
  Result := FPrevious <> nil;
end;

{ Makes the later of two roots the first child of the earlier. }
function Meld(A, B: PTimer): PTimer;
var
  Child: PTimer;
begin
  if B = nil then
    Exit(A);
  Result := A;
  Child := B;
  if B^.FKey < A^.FKey then
  begin
    Result := B;
    Child := A;
  end;
  Child^.FPrevious := Result;
  Child^.FNext := Result^.FFirstChild;
  if Child^.FNext <> nil then
    Child^.FNext^.FPrevious := Child;
  Result^.FFirstChild := Child;
end;

{ In pairs from the left, then into one from the right: the two passes keep the heap shallow. }
function MeldSiblings(Sibling: PTimer): PTimer;
var
  Pairs, Pair, Partner: PTimer;
begin
  Pairs := nil;
  while Sibling <> nil do
  begin
    Pair := Sibling;
    Partner := Sibling^.FNext;
    Sibling := nil;
    if Partner <> nil then
      Sibling := Partner^.FNext;
    Pair := Meld(Pair, Partner);
    Pair^.FNext := Pairs;
    Pairs := Pair;
  end;
  Result := nil;
  while Pairs <> nil do
  begin
    Pair := Pairs;
    Pairs := Pair^.FNext;
    Result := Meld(Pair, Result);
  end;
end;

procedure TTimerQueue.Insert(Heap: PTimer);
begin
  FRoot := Meld(Heap, FRoot);
  FRoot^.FPrevious := FRoot;
  FRoot^.FNext := nil;
end;

procedure TTimerQueue.Start(var Timer: TTimer; Deadline: TInstant);
begin
  if Timer.Running then
    Cancel(Timer);
  Timer.FKey := Deadline;
  Timer.FDeadline := Deadline;
  Insert(@Timer);
end;

procedure TTimerQueue.StartLazily(var Timer: TTimer; Deadline: TInstant);
begin
  if Timer.Running and (Deadline >= Timer.FKey) then
    Timer.FDeadline := Deadline
  else
    Start(Timer, Deadline);
end;

procedure TTimerQueue.Settle;
const
  MostMoves = 64;
var
  Moves: Integer;
begin
  for Moves := 1 to MostMoves do
  begin
    if (FRoot = nil) or (FRoot^.FKey = FRoot^.FDeadline) then
      Exit;
    Start(FRoot^, FRoot^.FDeadline);
  end;
end;

procedure TTimerQueue.Cancel(var Timer: TTimer);
begin
  if not Timer.Running then
    Exit;
  if FRoot = @Timer then
    FRoot := nil
  else
  begin
    if Timer.FPrevious^.FFirstChild = @Timer then
      Timer.FPrevious^.FFirstChild := Timer.FNext
    else
      Timer.FPrevious^.FNext := Timer.FNext;
    if Timer.FNext <> nil then
      Timer.FNext^.FPrevious := Timer.FPrevious;
  end;
  if Timer.FFirstChild <> nil then
    Insert(MeldSiblings(Timer.FFirstChild));
  Timer.FFirstChild := nil;
  Timer.FPrevious := nil;
end;

function TTimerQueue.NextDeadline: TInstant;
begin
  if FRoot = nil then
    Result := Never
  else
    Result := FRoot^.FKey;
end;

function TTimerQueue.RunDue(Now: TInstant): Boolean;
var
  Timer: PTimer;
begin
  Result := False;
  while NextDeadline <= Now do
  begin
    Timer := FRoot;
    if Timer^.FKey < Timer^.FDeadline then
      Start(Timer^, Timer^.FDeadline)
    else
    begin
      Cancel(Timer^);
      Timer^.Handler(Timer^.Context);
      Result := True;
    end;
  end;
end;

end.
