{ All that the exchange needs of Anoa.Service. There is no TConnection here, so nothing that compiles can use one. }
unit Anoa.Service;

{$include anoa.inc}

interface

type
  TMicroservice = class
  end;
  TMicroserviceClass = class of TMicroservice;

var
  ShutdownRequested: Boolean;

implementation

end.
