{ What newcomers get wrong, beside what looks alike and is right. With an argument, it adds that as a route. }
program Mistakes;

{$modeswitch nestedprocvars}

uses
  SysUtils, fpjson, Anoa.Cores, Anoa.Http, Anoa.Json, Anoa.Service;

type
  TLateUser = class
    Outcome: string;
    procedure Use;
  end;

var
  KeptRequest: THttpRequest;
  KeptResponse: THttpResponse;
  Holders: LongInt;
  Released: Boolean;
  Cached, CachedPart: TJSONObject;
  Streamer: TTask;
  StreamerOutcome: string;

procedure Keep(Request: THttpRequest; Response: THttpResponse);
begin
  KeptRequest := Request;
  KeptResponse := Response;
end;

{ Waits until /release. }
procedure Hold(Request: THttpRequest; Response: THttpResponse);
begin
  if Request.Query['keep'] <> '' then
    Keep(Request, Response);
  Released := False;
  InterlockedIncrement(Holders);
  while not Released do
    Sleep(10);
  InterlockedDecrement(Holders);
  Response.Write('held');
end;

procedure CountHolders(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Send(IntToStr(Holders));
end;

procedure Release(Request: THttpRequest; Response: THttpResponse);
begin
  Released := True;
end;

{ Tries every member, and notes what those that raise nothing give. }
procedure TLateUser.Use;
var
  Member: Integer;
  Failure: string;
begin
  Failure := '';
  for Member := 0 to 21 do
    try
      case Member of
        0: Outcome := Outcome + KeptRequest.Headers['Authorization'];
        1: Outcome := Outcome + KeptRequest.Method;
        2: Outcome := Outcome + KeptRequest.Target;
        3: Outcome := Outcome + KeptRequest.Path;
        4: Outcome := Outcome + KeptRequest.Body;
        5: Outcome := Outcome + KeptRequest.RemoteAddress;
        6: Outcome := Outcome + KeptRequest.Params['id'];
        7: Outcome := Outcome + KeptRequest.Query['a'];
        8: Outcome := Outcome + KeptRequest.Form['a'];
        9: Outcome := Outcome + KeptRequest.Cookies['a'];
        10: KeptRequest.Items['a'] := KeptRequest.Items['b'];
        11: KeptRequest.Json;
        12: KeptResponse.Header('X-Late', '1');
        13: KeptResponse.Status(202);
        14: KeptResponse.Send('late');
        15: KeptResponse.SendJson(nil);
        16: KeptResponse.Redirect('/late');
        17: KeptResponse.Write('late');
        18: KeptResponse.SendEvent('late');
        19: KeptResponse.Flush;
        20: Outcome := Outcome + IntToStr(KeptResponse.StatusCode);
        21: KeptResponse.Connected;
      end;
      Outcome := Outcome + Format('[%d worked]', [Member]);
    except
      on Error: EInvalidOpException do
        Failure := Error.Message;
    end;
  Outcome := Outcome + Failure;
end;

procedure UseInTask(User: Pointer);
begin
  TLateUser(User).Use;
end;

procedure UseKept(Request: THttpRequest; Response: THttpResponse);
var
  User: TLateUser;
  Timer: TServiceTimer;
begin
  User := TLateUser.Create;
  Timer := TServiceTimer.Create(@User.Use);
  case Request.Params['id'] of
    'handler': User.Use;
    'task': Spawn(CurrentCore, @UseInTask, User).Join;
    'core': Spawn((CurrentCore + 1) mod CoreCount, @UseInTask, User).Join;
    'timer': Timer.After(1);
  end;
  while User.Outcome = '' do
    Sleep(1);
  Response.Send(User.Outcome);
  Timer.Free;
  User.Free;
end;

procedure Broadcast(Request: THttpRequest; Response: THttpResponse);
begin
  (TObject(KeptResponse) as THttpResponse).Write(Request.Query['text']);
end;

procedure Delegate(Request: THttpRequest; Response: THttpResponse);

  procedure Answer;
  begin
    Response.Send(Request.Headers['Authorization'] + BoolToStr(TObject(Request) is THttpRequest, '', ' is no request'));
  end;

begin
  CallOn((CurrentCore + 1) mod CoreCount, @Answer);
end;

procedure StreamOn(Response: Pointer);
begin
  try
    repeat
      THttpResponse(Response).Write(StringOfChar('x', 1000000));
    until False;
  except
    on Error: EInvalidOpException do
      StreamerOutcome := Error.Message;
  end;
end;

{ Returns while its task waits inside Write. }
procedure LeaveStreamer(Request: THttpRequest; Response: THttpResponse);
begin
  Response.Flush;
  Streamer := Spawn(CurrentCore, @StreamOn, Response);
  Yield;
end;

procedure JoinStreamer(Request: THttpRequest; Response: THttpResponse);
begin
  Streamer.Join;
  Response.Send(StreamerOutcome);
end;

{ Each of two cores frees the block, as both do when they clear one list at once. }
procedure Race(Request: THttpRequest; Response: THttpResponse);
var
  Block: PPointer;

  procedure FreeBlock;
  begin
    FreeMem(Block);
  end;

begin
  Block := GetMem(700);
  FreeBlock;
  if Request.Query['write'] = '' then
    CallOn((CurrentCore + 1) mod CoreCount, @FreeBlock);
  Block^ := Pointer(8);
  repeat
    GetMem(700);
  until False;
end;

procedure Err(Request: THttpRequest; Response: THttpResponse);
var
  Own: TJSONObject;
begin
  case Request.Params['id'] of
    'twice':
      begin
        Own := TJSONObject.Create(['a', 1]);
        try
          Response.SendJson(Own);
        finally
          Own.Free;
        end;
      end;
    'cache': Response.SendJson(Cached);
    'part': Response.SendJson(TJSONObject.Create(['part', CachedPart]));
    'fresh': Response.SendJson(TJSONObject.Create(['of', 'another user']));
    'typo': Response.Send('[' + Request.Params['idd'] + Request.Params['other'] + ']');
    'unnumbered': raise EHttpError.CreateFmt('No order %d', [7]);
    'free': Response.Free;
  end;
end;

begin
  Cached := TJSONObject.Create(['version', '1.0']);
  CachedPart := TJSONObject.Create(['version', '1.0']);
  Http.Get('/keep', @Keep);
  Http.Get('/hold', @Hold);
  Http.Get('/holders', @CountHolders);
  Http.Get('/release', @Release);
  Http.Get('/use/:id', @UseKept);
  Http.Get('/broadcast', @Broadcast);
  Http.Get('/delegate', @Delegate);
  Http.Get('/leave-streamer', @LeaveStreamer);
  Http.Get('/join-streamer', @JoinStreamer);
  Http.Get('/race', @Race);
  Http.Get('/err/:id', @Err);
  Http.Get('/elsewhere/:other', @Keep);
  if ParamCount > 0 then
    Http.Get(ParamStr(1), @Keep);
  Http.Listen(80);
end.
