{ How file operations end. The failures are Linux's error numbers, negated, since both the system calls above and
  the 9P protocol below speak them. }
unit Kernel.Fs.Outcomes;

{$include kernel.inc}

interface

type
  { A count or a position if it is not negative, else one of the failures. }
  TOutcome = Int64;

const
  Done = 0;
  NotPermitted = -1;
  NoSuchFile = -2;
  DeviceFailed = -5;
  BadDescriptor = -9;
  WouldBlock = -11;
  NoMemory = -12;
  AccessDenied = -13;
  BadAddress = -14;
  InUse = -16;
  AlreadyExists = -17;
  CrossesFileSystems = -18;
  NotADirectory = -20;
  IsADirectory = -21;
  InvalidArgument = -22;
  TooManyOpenFiles = -24;
  NotATerminal = -25;
  FileTooLarge = -27;
  NoSpaceLeft = -28;
  NotSeekable = -29;
  ReadOnlyFileSystem = -30;
  BrokenPipe = -32;
  ResultTooLong = -34;
  NameTooLong = -36;
  DirectoryNotEmpty = -39;
  TooManyLinks = -40;

function Smaller(A, B: Int64): Int64; inline;

implementation

function Smaller(A, B: Int64): Int64;
begin
  if A < B then
    Result := A
  else
    Result := B;
end;

end.
