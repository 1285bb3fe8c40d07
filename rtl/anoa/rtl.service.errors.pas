{ The errors of misuse. They are raised from routines of their own, so that the callers' paths hold no strings. }
unit Rtl.Service.Errors;

{$include anoa.inc}

interface

uses
  SysUtils;

type
  EServiceError = class(Exception);

procedure RaiseMisuse(Text: PChar);
procedure RaiseWrongCore(What: PChar; Owner: Integer);
procedure RaiseOutOfRange(What: PChar; Value, Lowest, Highest: Int64);
procedure RaiseBadBuffer(Buffer: Pointer; Count: SizeInt);

implementation

uses
  Kernel.Base.Cores, Kernel.Process;

procedure RaiseMisuse(Text: PChar);
begin
  raise EServiceError.Create(Text);
end;

procedure RaiseWrongCore(What: PChar; Owner: Integer);
begin
  raise EServiceError.CreateFmt('A %s of core %d was used on core %d; reach it with CallOn', [What, Owner, CoreIndex]);
end;

procedure RaiseOutOfRange(What: PChar; Value, Lowest, Highest: Int64);
begin
  raise EServiceError.CreateFmt('%s is %d, but must be from %d to %d', [What, Value, Lowest, Highest]);
end;

procedure RaiseBadBuffer(Buffer: Pointer; Count: SizeInt);
begin
  { The copy may also have failed because a sandbox ran out of memory. }
  LeaveKernel;
  raise EAccessViolation.CreateFmt('Access violation: there is no buffer of %d bytes at $%p', [Count, Buffer]);
end;

end.
