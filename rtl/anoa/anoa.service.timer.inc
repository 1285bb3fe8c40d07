{ Part of Anoa.Service: TServiceTimer, which owns an alarm. }

function LocalTimer(Timer: PEventTimer): PEventTimer;
begin
  Forbid('Setting a timer');
  if Timer^.Core <> CurrentCore then
    RaiseWrongCore('timer', Timer^.Core);
  Result := Timer;
end;

constructor TServiceTimer.Create(Handler: TTimerMethod);
begin
  Forbid('A timer');
  inherited Create;
  FTimer := NewEventTimer(Handler);
  if FTimer = nil then
    OutOfMemoryError;
end;

{ A plain procedure ignores the register that would hold Self. }
constructor TServiceTimer.Create(Handler: TTimerProcedure);
var
  Method: TMethod;
begin
  Method.Code := CodePointer(Handler);
  Method.Data := nil;
  Create(TTimerMethod(Method));
end;

destructor TServiceTimer.Destroy;
begin
  if FTimer <> nil then
    PEventTimer(FTimer)^.Abandon;
  inherited Destroy;
end;

procedure TServiceTimer.After(DelayMs: Integer);
begin
  if DelayMs < 0 then
    RaiseOutOfRange('A timer''s delay', DelayMs, 0, MaxInt);
  LocalTimer(FTimer)^.Start(DelayMs * Millisecond, 0);
end;

procedure TServiceTimer.Every(IntervalMs: Integer);
begin
  if IntervalMs < 1 then
    RaiseOutOfRange('A timer''s interval', IntervalMs, 1, MaxInt);
  LocalTimer(FTimer)^.Start(IntervalMs * Millisecond, IntervalMs * Millisecond);
end;

procedure TServiceTimer.Cancel;
begin
  LocalTimer(FTimer)^.Cancel;
end;
