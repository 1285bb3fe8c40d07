{ Four threads send and receive on one connection at once. }
program sockets_threads;

{$mode objfpc}{$H+}

uses
  SocketChecks, Classes, Sockets;

const
  BulkSize = 2 * 1024 * 1024;

function Bulk: string;
var
  Index: Integer;
begin
  Result := StringOfChar(' ', BulkSize);
  for Index := 1 to BulkSize div 97 do
    Result[97 * Index] := Chr(Index mod 251);
end;

procedure SendBulk(Socket: LongInt);
begin
  Check(Send(Socket, Bulk) = BulkSize, 'a blocking send takes everything');
end;

procedure ReceiveBulk(Socket: LongInt);
begin
  Check(Receive(Socket, BulkSize, MSG_WAITALL) = Bulk, 'it arrives unchanged');
end;

var
  Client, Server: LongInt;
  Threads: array of TThread;
  Thread: TThread;
begin
  MakePair(Client, Server);
  Threads := [Start(@SendBulk, Client), Start(@SendBulk, Server), Start(@ReceiveBulk, Client),
    Start(@ReceiveBulk, Server)];
  for Thread in Threads do
    Join(Thread);
  CloseAll([Client, Server]);
  WriteLn('finished');
end.
