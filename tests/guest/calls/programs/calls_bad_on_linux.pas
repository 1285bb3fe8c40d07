{ The reference: BadCalls on Linux, in the folder that the argument names. }
program CallsBadOnLinux;

uses
  BaseUnix, BadCalls;

const
  PageSize = 4096;
begin
  EndOf[Mapping] := FpMmap(nil, MappingSize + PageSize, PROT_READ or PROT_WRITE, MAP_PRIVATE or MAP_ANONYMOUS, -1, 0);
  Inc(EndOf[Mapping], MappingSize);
  FpMprotect(EndOf[Mapping], PageSize, PROT_NONE);
  TryFileCalls(OnLinux, ParamStr(1));
  TrySocketCalls(OnLinux, ParamStr(1));
  WriteLn('finished');
end.
