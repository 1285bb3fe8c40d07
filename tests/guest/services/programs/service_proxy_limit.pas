{ MaxConnections turns clients away, but an instance at its limit can still dial out. }
program ServiceProxyLimit;

uses
  Anoa.Service, GuestChecks, ServiceChecks;

var
  Proxy: TCaller;
begin
  StartService(TMicroservice, 7);
  Proxy := TCaller(StartService(TCaller, 8, [0]).Local);
  Proxy.MaxConnections := 1;
  Dial(8);
  WaitForCount(Proxy, 1);
  Check(Proxy.Connect('127.0.0.1', 7).Connected, 'Connect works at the limit');
  Check(Proxy.Connect('127.0.0.1', 7).Connected, 'and beyond it');
  CheckEqual(Proxy.ConnectionCount, 3, 'outgoing connections are counted');
  WriteLn('finished');
end.
