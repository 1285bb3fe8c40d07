{ Moves money between accounts, in SQLite or, with -e DATABASE_URL=postgres://..., in PostgreSQL.

    ./builder.py -r Ledger -v examples/Ledger/migrations:/migrations:ro -v ./ledger-data:/data
    curl http://127.0.0.1:8080/transfers -d @transfer.json
    curl http://127.0.0.1:8080/accounts

  A transfer is a JSON object with the members "from", "to" and "cents". }
program Ledger;

{$mode objfpc}{$H+}

uses
  SysUtils, fpjson, Anoa.Http, Anoa.Json, Anoa.Sql, Anoa.Sql.Postgres, Anoa.Sql.Sqlite;

var
  Db: TDatabase;

procedure ListAccounts(Request: THttpRequest; Response: THttpResponse);
begin
  Response.SendJson(Db.Query('select name, cents from accounts order by name').ToJson);
end;

procedure Transfer(Request: THttpRequest; Response: THttpResponse);
var
  Payer, Payee: string;
  Amount: TJSONData;
  Cents: Int64;
  Work: TTransaction;
begin
  Payer := Request.JsonObject.Get('from', '');
  Payee := Request.JsonObject.Get('to', '');
  Amount := Request.JsonObject.Find('cents', jtNumber);
  if (Amount = nil) or not TryStrToInt64(Amount.AsJSON, Cents) or (Cents < 1) or (Cents > High(Integer)) then
    raise EHttpError.Create(400, 'The cents must be a whole number from 1 to 2147483647');
  Work := Db.StartTransaction;
  if Work.Execute('update accounts set cents = cents + case name when $1 then -cast($3 as bigint) else $3 end ' +
    'where name in ($1, $2)', [Payer, Payee, Cents]) <> 2 then
    { The exception rolls back the half that was done. }
    raise EHttpError.Create(404, 'A transfer takes two accounts that exist');
  Work.Commit;
  Response.Status(204);
end;

procedure ExplainErrors(Request: THttpRequest; Response: THttpResponse; Next: THttpNext);
const
  CheckViolation = '23514';
begin
  try
    Next;
  except
    on Error: ESqlUnavailable do
    begin
      WriteLn(StdErr, Error.Message);
      raise EHttpError.Create(503, 'The database cannot be reached');
    end;
    on Error: ESqlError do
      if Error.SqlState = CheckViolation then
        raise EHttpError.Create(409, 'The account does not have that much')
      else
        raise;
  end;
end;

var
  Url: string;
begin
  Url := GetEnvironmentVariable('DATABASE_URL');
  if Url = '' then
    Url := 'sqlite:/data/ledger.db';
  Db := OpenDatabase(Url);
  Db.Migrate('/migrations');
  Http.Use(@ExplainErrors);
  Http.Get('/accounts', @ListAccounts);
  Http.Post('/transfers', @Transfer);
  Http.Listen(80);
end.
