{ A call that makes no sense gives the errno that says why. }
program sockets_misuse;

{$mode objfpc}{$H+}

uses
  BaseUnix, Sockets, SocketChecks;

const
  On: LongInt = 1;
var
  Socket: LongInt;
  Address: TInetSockAddr;
begin
  Socket := fpSocket(AF_INET, SOCK_STREAM, 0);
  Address := AddressOf(Socket);
  CheckError(fpBind(Socket, @Address, 3), ESysEINVAL, 'a short address');
  CheckError(fpBind(Socket, nil, SizeOf(Address)), ESysEFAULT, 'no address');
  Address.sin_addr := StrToNetAddr('192.0.2.77');
  CheckError(fpBind(Socket, @Address, SizeOf(Address)), ESysEADDRNOTAVAIL, 'a foreign address');
  CheckError(fpAccept(Socket, nil, nil), ESysEINVAL, 'accept without listen');
  CheckError(fpSetSockOpt(Socket, SOL_SOCKET, 9999, @On, SizeOf(On)), ESysENOPROTOOPT, 'an unknown option');
  Check(fpSetSockOpt(Socket, SOL_SOCKET, SO_KEEPALIVE, @On, SizeOf(On)) = 0, 'SO_KEEPALIVE');
  Check(fpSetSockOpt(Socket, IPPROTO_TCP, TCP_NODELAY, @On, SizeOf(On)) = 0, 'TCP_NODELAY');
  Check((NumericOption(Socket, SO_KEEPALIVE) = 1) and (NumericOption(Socket, SO_TYPE) = SOCK_STREAM), 'options');
  CloseAll([Socket]);
  CheckError(fpListen(Socket, 1), ESysEBADF, 'a closed descriptor');
  CheckError(fpListen(StdOutputHandle, 1), ESysENOTSOCK, 'another kind of descriptor');
  WriteLn('finished');
end.
