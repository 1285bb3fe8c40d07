{ Part of Anoa.Service: TServiceTimer, which owns an alarm. }

function LocalAlarm(Alarm: PAlarm): PAlarm;
begin
  Forbid('Setting a timer');
  if Alarm^.Core <> CurrentCore then
    RaiseWrongCore('timer', Alarm^.Core);
  Result := Alarm;
end;

constructor TServiceTimer.Create(Handler: TTimerMethod);
begin
  Forbid('A timer');
  inherited Create;
  FAlarm := NewAlarm(Handler);
  if FAlarm = nil then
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
  if FAlarm <> nil then
    PAlarm(FAlarm)^.Abandon;
  inherited Destroy;
end;

procedure TServiceTimer.After(DelayMs: Integer);
begin
  if DelayMs < 0 then
    RaiseOutOfRange('A timer''s delay', DelayMs, 0, MaxInt);
  LocalAlarm(FAlarm)^.Start(DelayMs * Millisecond, 0);
end;

procedure TServiceTimer.Every(IntervalMs: Integer);
begin
  if IntervalMs < 1 then
    RaiseOutOfRange('A timer''s interval', IntervalMs, 1, MaxInt);
  LocalAlarm(FAlarm)^.Start(IntervalMs * Millisecond, IntervalMs * Millisecond);
end;

procedure TServiceTimer.Cancel;
begin
  LocalAlarm(FAlarm)^.Cancel;
end;
