{ A connect tells how it went, whether or not it blocks. }
program sockets_connecting;

{$mode objfpc}{$H+}

uses
  BaseUnix, Sockets, SocketChecks;

var
  Listener, Client: LongInt;
  Address: TInetSockAddr;
begin
  Listener := Listening;
  Address := AddressOf(Listener);
  Client := fpSocket(AF_INET, SOCK_STREAM, 0);
  CheckError(fpBind(Client, @Address, SizeOf(Address)), ESysEADDRINUSE, 'a port in use');
  Check(Receive(Client, 1) = Failure(ESysENOTCONN), 'receive without a peer');
  fpFcntl(Listener, F_SETFL, O_NONBLOCK);
  CheckError(fpAccept(Listener, nil, nil), ESysEAGAIN, 'accept without a client');
  fpFcntl(Client, F_SETFL, O_NONBLOCK);
  CheckError(ConnectTo(Client, Address), ESysEINPROGRESS, 'a connect that does not block');
  Check((Polled(Client, POLLOUT) = POLLOUT) and (NumericOption(Client, SO_ERROR) = 0), 'it succeeds');
  Check(Polled(Listener, POLLIN) = POLLIN, 'the listener is readable');
  CloseAll([Client, Listener]);

  Client := fpSocket(AF_INET, SOCK_STREAM, 0);
  CheckError(ConnectTo(Client, Address), ESysECONNREFUSED, 'a closed port');
  fpFcntl(Client, F_SETFL, O_NONBLOCK);
  CheckError(ConnectTo(Client, Address), ESysEINPROGRESS, 'another attempt');
  Check(Polled(Client, POLLOUT) and POLLERR <> 0, 'it fails');
  Check((NumericOption(Client, SO_ERROR) = ESysECONNREFUSED) and (NumericOption(Client, SO_ERROR) = 0), 'SO_ERROR');
  CloseAll([Client]);
  WriteLn('finished');
end.
