{ The real unit needs an image to link. Mappings take only these types from it. }
unit Kernel.Arch.Paging;

interface

type
  TAccess = (ReadAccess, WriteAccess, ExecuteAccess);
  TProtection = set of TAccess;

implementation

end.
