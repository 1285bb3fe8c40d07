{ A shutdown ends an accept that waits. }
program sockets_shutdown;

{$mode objfpc}{$H+}

uses
  BaseUnix, Sockets, SocketChecks;

var
  Accepting: Boolean;

procedure AcceptInVain(Listener: LongInt);
begin
  Accepting := True;
  CheckError(fpAccept(Listener, nil, nil), ESysEINVAL, 'shutdown ends an accept');
end;

var
  Server: LongInt;
  Thread: TJobThread;
begin
  Server := Listening;
  Thread := Start(@AcceptInVain, Server);
  { On one core, the thread runs on until it waits. }
  while not Accepting do
    ThreadSwitch;
  fpShutdown(Server, SHUT_RDWR);
  Join(Thread);
  CloseAll([Server]);
  WriteLn('finished');
end.
