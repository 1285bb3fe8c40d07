{ Steps of the stock start-up that a guest has no use for. Replacing them at link time keeps all that they
  refer to out of the image. }
{%link-when always}
unit Rtl.Omissions;

{$include anoa.inc}

interface

implementation

{ It would install a thread manager that only complains. Rtl.Threads installs a real one before any is needed. }
procedure SkipThreadStandIns; public name 'SYSTEM_$$_INITSYSTEMTHREADS';
begin
end;

{ Faults reach Rtl.Faults without signals. }
procedure SkipSignalHandler; public name 'SYSTEM_$$_INSTALLDEFAULTSIGNALHANDLER$LONGINT$SIGACTIONREC';
begin
end;

end.
