{ From a URL to the servers to try, each with all its options for libpq. Where libpq's default is unsafe for a service,
  there is another. No message quotes what may be a part of the password. }
unit Services.Sql.Postgres.Targets;

{$include anoa.inc}

interface

uses
  SysUtils;

type
  TTarget = record
  strict private
    function GetOption(const Keyword: string): string;
    procedure SetOption(const Keyword, Value: string);
  public
    Keywords, Values: TStringArray;
    { Whether it is verified although the URL does not ask for that. }
    IsVerifiedByDefault: Boolean;
    procedure Suggest(const Keyword, Value: string);
    { Empty if it is not set. A copy of the record does not change with it. }
    property Options[const Keyword: string]: string read GetOption write SetOption; default;
  end;
  TTargets = array of TTarget;

{ In the order in which to try them. }
function TargetsOf(const Url: string): TTargets;

implementation

uses
  Math, NetDb, Sockets, StrUtils, Services.Sql.Core.Errors, Services.Sql.Postgres.Api, Services.Text;

function TTarget.GetOption(const Keyword: string): string;
begin
  Result := '';
  if AnsiIndexStr(Keyword, Keywords) >= 0 then
    Result := Values[AnsiIndexStr(Keyword, Keywords)];
end;

procedure TTarget.SetOption(const Keyword, Value: string);
begin
  if AnsiIndexStr(Keyword, Keywords) < 0 then
    Keywords := Concat(Keywords, [Keyword]);
  SetLength(Values, Length(Keywords));
  Values[AnsiIndexStr(Keyword, Keywords)] := Value;
end;

procedure TTarget.Suggest(const Keyword, Value: string);
begin
  if Options[Keyword] = '' then
    Options[Keyword] := Value;
end;

procedure Reject(const Fault: string);
begin
  raise SqlError(InvalidParameterValue,
    'bad PostgreSQL URL: %s; in a password, write @ / ? and %% as %%40 %%2F %%3F and %%25', [Fault]);
end;

{ libpq's message ends by quoting what it could not read. That is safe to show only for an option's name. }
procedure RejectSyntax(const Message: string);
begin
  if Message.StartsWith('invalid URI query parameter') then
    Reject(Trim(Message))
  else
    Reject(TrimRightSet(Copy2Symb(Message.Replace('"]"', ']').Replace('"="', '='), '"'), [' ', ':', Lf]));
end;

{ What the URL leaves out may come from libpq's variables, such as PGPASSWORD. }
function ParseUrl(const Url: string): TTarget;
const
  Scheme = 'postgres://';
var
  Options, Option: PConninfoOption;
  Message: PChar;
begin
  Result := Default(TTarget);
  if not Url.StartsWith(Scheme) then
    Reject('it does not begin with ' + Scheme);
  { libpq would take the rest of such a password for a host, a database or an option, and quote it. }
  if Url.LastIndexOf('@') > Url.IndexOfAny(['@', '/'], Length(Scheme)) then
    Reject('it has an @ after the start of the host');
  Options := PQconninfoParse(PChar(Url), Message);
  try
    if Options = nil then
      RejectSyntax(Message);
    Option := Options;
    while Option^.Keyword <> nil do
    begin
      if Option^.Value <> nil then
        Result[Option^.Keyword] := Option^.Value
      else if (Option^.Variable <> nil) and (GetEnvironmentVariable(string(Option^.Variable)) <> '') then
        Result[Option^.Keyword] := GetEnvironmentVariable(string(Option^.Variable));
      Inc(Option);
    end;
  finally
    PQconninfoFree(Options);
    PQfreemem(Message);
  end;
end;

{ The guest itself, or the machine that it runs on. }
function IsLocal(const Host: string): Boolean;
const
  HostName = 'host.docker.internal';
  LoopbackNetwork = 127;
var
  Entry: THostEntry;
begin
  Entry := Default(THostEntry);
  Result := SameText(Host, 'localhost') or (Host = '::1') or (StrToNetAddr(Host).s_bytes[1] = LoopbackNetwork) or
    (GetHostByName(HostName, Entry) and (SameText(Host, HostName) or (Host = HostAddrToStr(Entry.Addr))));
end;

function PublicRoots: string;
begin
  Result := GetEnvironmentVariable('SSL_CERT_FILE');
  if Result = '' then
    Result := '/usr/lib/ssl/cert.pem';
end;

procedure ChooseTls(var Target: TTarget);
begin
  Target.IsVerifiedByDefault := (Target['sslmode'] = '') and
    ((Target['sslrootcert'] <> '') or not IsLocal(IfThen(Target['hostaddr'] = '', Target['host'], Target['hostaddr'])));
  if Target.IsVerifiedByDefault then
    Target['sslmode'] := 'verify-full';
  { libpq would check nothing in this mode if the file were missing. }
  if (Target['sslmode'] = 'require') and (Target['sslrootcert'] <> '') then
    Target['sslmode'] := 'verify-ca';
  { libpq knows "system" only from version 16 on. Anyone can get a public certificate, so its name must be checked. }
  if Target['sslmode'].StartsWith('verify-') and (AnsiIndexStr(Target['sslrootcert'], ['', 'system']) >= 0) then
  begin
    Target['sslmode'] := 'verify-full';
    Target['sslrootcert'] := PublicRoots;
  end;
end;

{ A list has an item for each host, or one for all. }
function ItemOf(const List: string; Index, Count: Integer): string;
var
  Items: TStringArray;
begin
  Items := (List + ',').Split([',']);
  if List.CountChar(',') = 0 then
    Index := 0
  else if List.CountChar(',') <> Count - 1 then
    Reject('its lists of hosts and ports differ in length');
  Result := Items[Index];
end;

function HostCount(const All: TTarget): Integer;
begin
  Result := Max(All['host'].CountChar(','), All['hostaddr'].CountChar(',')) + 1;
end;

function OneOf(const All: TTarget; Index: Integer): TTarget;
const
  Lists: array[0..2] of string = ('host', 'hostaddr', 'port');
var
  Keyword: string;
  Number: Int64;
begin
  Result := All;
  for Keyword in Lists do
    Result[Keyword] := ItemOf(All[Keyword], Index, HostCount(All));
  Result.Suggest('host', Result['hostaddr']);
  Result.Suggest('port', '5432');
  if Result['host'] = '' then
    Reject('it names no host');
  if not SpanOf(Result['port']).ToDecimal(Number) or not InRange(Number, 1, High(Word)) then
    Reject('a port is not a number from 1 to 65535');
  if (All['connect_timeout'] <> '') and not SpanOf(All['connect_timeout']).ToDecimal(Number) then
    Reject('connect_timeout is not a number of seconds');
  ChooseTls(Result);
end;

function TargetsOf(const Url: string): TTargets;
var
  All: TTarget;
  Roles: TStringArray;
  Role: string;
  Index: Integer;
begin
  All := ParseUrl(Url);
  All['client_encoding'] := 'UTF8';
  All.Suggest('gssencmode', 'disable');
  All.Suggest('fallback_application_name', 'anoa');
  All.Suggest('target_session_attrs', IfThen(HostCount(All) > 1, 'read-write', 'any'));
  Roles := [All['target_session_attrs']];
  if Roles[0] = 'prefer-standby' then
    Roles := ['standby', 'any'];
  Result := nil;
  for Role in Roles do
  begin
    All['target_session_attrs'] := Role;
    for Index := 0 to HostCount(All) - 1 do
      Result := Concat(Result, [OneOf(All, Index)]);
  end;
end;

end.
