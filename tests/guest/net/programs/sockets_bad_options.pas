{ A bad value or length gives an errno, and neither changes an option nor clears an error. }
program sockets_bad_options;

{$mode objfpc}{$H+}

uses
  BaseUnix, Sockets, SocketChecks;

procedure SetBadly(Socket: LongInt);
begin
  FillChar(BeforeGap(15)^, 15, 1);
  CheckError(fpSetSockOpt(Socket, SOL_SOCKET, SO_KEEPALIVE, nil, 4), ESysEFAULT, 'no value');
  CheckError(fpSetSockOpt(Socket, SOL_SOCKET, SO_KEEPALIVE, BeforeGap(3), 4), ESysEFAULT, 'part of a number');
  CheckError(fpSetSockOpt(Socket, SOL_SOCKET, SO_KEEPALIVE, BeforeGap(3), 3), ESysEINVAL, 'a short length');
  CheckError(fpSetSockOpt(Socket, SOL_SOCKET, SO_LINGER, BeforeGap(7), 8), ESysEFAULT, 'part of a linger');
  CheckError(fpSetSockOpt(Socket, SOL_SOCKET, SO_RCVTIMEO, BeforeGap(15), 16), ESysEFAULT, 'part of a time');
  Check(NumericOption(Socket, SO_KEEPALIVE) = 0, 'the option is unchanged');
end;

procedure GetBadly(Socket: LongInt);
var
  Size: TSockLen;
begin
  Check((Send(Socket, 'anybody?') = 8) and (Polled(Socket, 0) = POLLERR), 'an error is pending');
  CheckError(fpGetSockOpt(Socket, SOL_SOCKET, SO_ERROR, BeforeGap(4), BeforeGap(3)), ESysEFAULT, 'a bad length');
  Size := TSockLen(-1);
  CheckError(fpGetSockOpt(Socket, SOL_SOCKET, SO_ERROR, BeforeGap(4), @Size), ESysEINVAL, 'a negative length');
  Size := 4;
  CheckError(fpGetSockOpt(Socket, SOL_SOCKET, SO_ERROR, BeforeGap(3), @Size), ESysEFAULT, 'part of a number');
  Check(not OnAnoa or (NumericOption(Socket, SO_ERROR) = ESysECONNREFUSED), 'the error is kept');
end;

var
  Socket, Closed: LongInt;
begin
  Socket := Bound(SOCK_DGRAM);
  Closed := Bound(SOCK_DGRAM);
  Check(ConnectTo(Socket, AddressOf(Closed)) = 0, 'connect');
  CloseAll([Closed]);
  FromEachCore(@SetBadly, Socket);
  FromEachCore(@GetBadly, Socket);
  WriteLn('finished');
end.
