{ CallOn returns, or raises in the caller. }
program TaskCalls;

{$modeswitch nestedprocvars}

uses
  SysUtils, Anoa.Cores, GuestChecks;

procedure Complain(Argument: Pointer);
begin
  raise EConvertError.CreateFmt('from core %d', [CurrentCore]);
end;

procedure CallsReturnAndRaise;
var
  Seen: string = '';
  Core: Integer;

  procedure Note;
  begin
    Seen := IntToStr(CurrentCore);
  end;

begin
  for Core := 0 to CoreCount - 1 do
  begin
    CallOn(Core, @Note);
    CheckEqual(Seen, IntToStr(Core), 'a nested procedure reaches its locals');
    CallOn(Core, @Yield);
    try
      CallOn(Core, @Complain);
    except
      on E: EConvertError do
        Seen := E.Message;
    end;
    CheckEqual(Seen, 'from core ' + IntToStr(Core), 'the exception comes back');
  end;
  try
    Spawn(CoreCount, @Complain);
  except
    on E: EArgumentOutOfRangeException do
      Seen := E.Message;
  end;
  Check(Seen.StartsWith(Format('there is no core %d', [CoreCount])), 'a wrong core is named');
end;

begin
  RunWithoutLeaks([@CallsReturnAndRaise]);
end.
