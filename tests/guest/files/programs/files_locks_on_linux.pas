program FilesLocksOnLinux;

uses
  RandomLocks;

begin
  MakeRandomLocks('locked');
end.
