{ A line on standard output for each response. Whatever a client sends, the line stays one line. }
unit Services.Http.Middleware.AccessLog;

{$include anoa.inc}

interface

uses
  Services.Http.Core.Application;

type
  THttpLogFormat = (TextLog, JsonLog);

procedure AddAccessLog(Application: TApplication; Format: THttpLogFormat);

implementation

uses
  SysUtils, Anoa.Service, Kernel.Arch.Clock, Kernel.Base.Time, Kernel.Console, Services.Http.Core.Dates,
  Services.Http.H1.Reader, Services.Text;

type
  TAccessLog = class(TObserver)
    Format: THttpLogFormat;
    procedure Answered(const Request: TParsedRequest; Connection: TConnection; const Outcome: TResult;
      Took: TDuration); override;
  end;

  TLogField = (TimeField, AddressField, MethodField, TargetField, StatusField, BytesField, DurationField, LineEnd);

const
  { What comes before each field. }
  Punctuation: array[THttpLogFormat, TLogField] of PChar = (
    ('', ' ', ' ', ' ', ' ', ' ', ' ', 'ms' + Lf),
    ('{"time":"', '","address":"', '","method":"', '","target":"', '","status":', ',"bytes":', ',"ms":', '}' + Lf));

{ Percent-encoding keeps a target's meaning, and leaves nothing that JSON or a terminal would act on. }
procedure AddEncoded(var Line: TTextBuffer; const Text: TSpan);
var
  Index: SizeInt;
begin
  if Text.Count = 0 then
    Line.AddChar('-');
  for Index := 0 to Text.Count - 1 do
    if Text.Start[Index] in ['!'..'~'] - ['"', '\'] then
      Line.AddChar(Text.Start[Index])
    else
      Line.Add('%' + HexStr(Ord(Text.Start[Index]), 2));
end;

procedure TAccessLog.Answered(const Request: TParsedRequest; Connection: TConnection; const Outcome: TResult;
  Took: TDuration);
var
  Line: TTextBuffer;
  Field: TLogField;
begin
  Line := Default(TTextBuffer);
  try
    for Field in TLogField do
    begin
      Line.Add(Punctuation[Format, Field]);
      case Field of
        TimeField: Line.Add(IsoDate(WallClockNow div Millisecond));
        AddressField: Line.Add(Connection.RemoteAddress);
        MethodField: AddEncoded(Line, Request.Head.Method.Within(Request.Text.Data));
        TargetField: AddEncoded(Line, Request.Head.Target.Within(Request.Text.Data));
        StatusField: Line.AddDecimal(Outcome.Status);
        BytesField: Line.AddDecimal(Outcome.BodyBytes);
        DurationField: Line.AddFixed(Took div Microsecond, 3);
      end;
    end;
    WriteConsole(StandardOutput, PByte(Line.Data), Line.Count);
  except
    on EOutOfMemory do
      Log(['no memory for a line of the access log']);
  end;
  Line.Release;
end;

procedure AddAccessLog(Application: TApplication; Format: THttpLogFormat);
var
  Observer: TAccessLog;
begin
  Observer := TAccessLog.Create;
  Observer.Format := Format;
  Application.AddObserver(Observer);
end;

end.
