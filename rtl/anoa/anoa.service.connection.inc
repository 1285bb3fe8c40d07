{ Part of Anoa.Service: TConnection checks its caller, and leaves the work to its session. }

procedure TConnection.FreeInstance;
begin
  raise EServiceError.Create('A connection is not freed; call Close');
end;

function TConnection.Available: SizeInt;
begin
  Result := LocalSession(Self)^.Available;
end;

function TConnection.ReadAll: string;
var
  Session: PSession;
begin
  Session := LocalSession(Self);
  Result := '';
  SetLength(Result, Session^.Available);
  ReadInput(Session, PByte(Result), Length(Result));
end;

function TConnection.Read(out Buffer; Count: SizeInt): SizeInt;
begin
  Result := ReadInput(LocalSession(Self), @Buffer, Count);
end;

procedure RaiseLineTooLong(Connection: TConnection; Limit: SizeInt);
begin
  raise EServiceError.CreateFmt('%s sent a line of more than %d bytes', [Connection.RemoteAddress, Limit]);
end;

function TConnection.ReadLine(out Line: string; Limit: SizeInt): Boolean;
var
  Outcome: TLineSearch;
begin
  Outcome := ReadInputLine(LocalSession(Self), Line, Limit);
  if Outcome = LineTooLong then
    RaiseLineTooLong(Self, Limit);
  Result := Outcome = LineFound;
end;

function TConnection.Peek(out Count: SizeInt; AtLeast: SizeInt): PChar;
var
  Session: PSession;
begin
  Session := LocalSession(Self);
  Result := PChar(PeekInput(Session, Count, AtLeast));
end;

procedure TConnection.Consume(Count: SizeInt);
var
  Session: PSession;
begin
  Session := LocalSession(Self);
  if SizeUInt(Count) > SizeUInt(Session^.Available) then
    RaiseOutOfRange('The count to consume', Count, 0, Session^.Available);
  if Count > 0 then
    ConsumeInput(Session, Count);
end;

procedure TConnection.Write(const Text: RawByteString);
begin
  Write(Pointer(Text)^, Length(Text));
end;

procedure TConnection.Write(const Buffer; Count: SizeInt);
var
  Session: PSession;
begin
  Session := LocalSession(Self);
  if Count < 0 then
    RaiseOutOfRange('The count to write', Count, 0, High(SizeInt));
  case Session^.Send(@Buffer, Count) of
    -EFAULT: Error(reAccessViolation);
    -ENOMEM: OutOfMemoryError;
  end;
end;

function TConnection.Pending: SizeInt;
begin
  Result := LocalSession(Self)^.Stream^.Pending;
end;

procedure TConnection.Close;
begin
  LocalSession(Self)^.Close;
end;

procedure TConnection.Abort;
begin
  LocalSession(Self)^.Reset;
end;

function TConnection.Connected: Boolean;
begin
  Result := LocalSession(Self)^.Connected;
end;

function TConnection.PeerFinished: Boolean;
begin
  Result := TStreamFlag.PeerFinished in LocalSession(Self)^.Stream^.Flags;
end;

function TConnection.RemoteAddress: string;
begin
  Result := AddressText(LocalSession(Self)^.Stream^.Remote);
end;

function TConnection.RemotePort: Cardinal;
begin
  Result := LocalSession(Self)^.Stream^.Remote.Port;
end;

function TConnection.GetTimeoutMs: Integer;
begin
  Result := LocalSession(Self)^.Timeouts.IdleLimit div Millisecond;
end;

procedure TConnection.SetTimeoutMs(Value: Integer);
begin
  if Value < 0 then
    RaiseOutOfRange('TimeoutMs', Value, 0, MaxInt);
  LocalSession(Self)^.SetIdleLimit(Value * Millisecond);
end;

procedure SetFlag(Session: PSession; Flag: TSessionFlag; Value: Boolean); inline;
begin
  if Value then
    Include(Session^.Flags, Flag)
  else
    Exclude(Session^.Flags, Flag);
end;

function TConnection.GetKeepOpen: Boolean;
begin
  Result := KeptOpen in LocalSession(Self)^.Flags;
end;

procedure TConnection.SetKeepOpen(Value: Boolean);
var
  Session: PSession;
begin
  Session := LocalSession(Self);
  SetFlag(Session, KeptOpen, Value);
  if Session^.Source.IsIdle then
    Session^.Source.Signal;
end;

function TConnection.GetBusy: Boolean;
begin
  Result := InFlight in LocalSession(Self)^.Flags;
end;

procedure TConnection.SetBusy(Value: Boolean);
begin
  SetFlag(LocalSession(Self), InFlight, Value);
end;

function TConnection.GetData: TObject;
begin
  Result := TObject(LocalSession(Self)^.Data);
end;

procedure TConnection.SetData(Value: TObject);
var
  Former: TObject;
begin
  Former := GetData;
  PSession(Self)^.Data := Value;
  if Former <> Value then
    Former.Free;
end;
