{ A nil or wild pointer in a call for locks, events, threads, cores or timers raises, and breaks nothing. }
program WildArguments;

uses
  SysUtils, Anoa.Cores, Anoa.Service, GuestChecks;

type
  TParcel = array[1..8] of Int64;
  TParcels = specialize TChannel<TParcel>;

  TCall = (InitSection, EnterSection, TryEnterSection, LeaveSection, SetEvent, ResetEvent, AwaitEvent, DestroyEvent,
    StoreThreadId, CallRoutine, JoinTask, SendTo, SendFrom, ReceiveInto, CloseChannel, BorrowFrom, StartTimer,
    CancelTimer, StartClass, WriteTo, ConnectFrom);

var
  Parcels: TParcels;

function ReceiveParcel(Unused: Pointer): PtrInt;
var
  Parcel: TParcel;
begin
  Result := Ord(Parcels.Receive(Parcel));
end;

procedure Make(Call: TCall; Wild: Pointer);
begin
  case Call of
    InitSection: InitCriticalSection(TRTLCriticalSection(Wild^));
    EnterSection: EnterCriticalSection(TRTLCriticalSection(Wild^));
    TryEnterSection: TryEnterCriticalSection(TRTLCriticalSection(Wild^));
    LeaveSection: LeaveCriticalSection(TRTLCriticalSection(Wild^));
    SetEvent: RTLEventSetEvent(Wild);
    ResetEvent: RTLEventResetEvent(Wild);
    AwaitEvent: RTLEventWaitFor(Wild, 1);
    DestroyEvent: RTLEventDestroy(Wild);
    StoreThreadId: BeginThread(@ReceiveParcel, nil, TThreadID(Wild^));
    CallRoutine: CallOn(CoreCount - 1, TTaskRoutine(Wild));
    JoinTask: TTask(Wild^).Join;
    SendTo: TParcels(Wild).Send(Default(TParcel));
    SendFrom: Parcels.Send(TParcel(Wild^));
    ReceiveInto: Parcels.Receive(TParcel(Wild^));
    CloseChannel: TParcels(Wild).Close;
    BorrowFrom: specialize TPool<TObject>(Wild).Borrow;
    StartTimer: TServiceTimer(Wild).After(1);
    CancelTimer: TServiceTimer(Wild).Cancel;
    StartClass: StartService(TMicroserviceClass(Wild), 7);
    WriteTo: TConnection(Wild).Write('text');
    ConnectFrom: TMicroservice(Wild).Connect('127.0.0.1', 7);
  end;
end;

function Raises(Call: TCall; Wild: Pointer): Boolean;
begin
  Result := False;
  try
    Make(Call, Wild);
  except
    on EAccessViolation do
      Result := True;
  end;
end;

procedure CheckWildName;
var
  Id: TThreadID;
  Wild: Pointer = Pointer(QWord(1) shl 40);
begin
  Id := BeginThread(@ReceiveParcel);
  try
    SetThreadDebugName(Id, AnsiString(Wild));
    Check(False, 'a wild name raises');
  except
    on EAccessViolation do
      Parcels.Close;
  end;
  CheckEqual(WaitForThreadTerminate(Id, 0), 0, 'and the thread can still be joined');
end;

procedure CheckWildTimer;
var
  Timer: TServiceTimer;
  Caught: Boolean = False;
begin
  Timer := TServiceTimer.Create(@Yield);
  FillChar(PPointer(Timer)[1], Timer.InstanceSize - SizeOf(Pointer), $55);
  try
    Timer.Free;
  except
    on EAccessViolation do
      Caught := True;
  end;
  Check(Caught, 'freeing a timer that was overwritten raises');
end;

const
  Addresses: array[1..3] of QWord = (0, QWord(1) shl 40, QWord(1) shl 60);

var
  Address: QWord;
  Call: TCall;
  Parcel: TParcel;
begin
  Parcels := TParcels.Create(2);
  for Address in Addresses do
  begin
    Check(Parcels.TrySend(Default(TParcel)), 'the channel still takes a value');
    for Call in TCall do
      Check(Raises(Call, Pointer(Address)), Format('call %d raises for %x', [Ord(Call), Address]));
    Check(Parcels.Receive(Parcel, 0) and not Parcels.Receive(Parcel, 0), 'and gives back just that');
  end;
  CheckWildName;
  CheckWildTimer;
  WriteLn('finished');
end.
