{ A bad address or length gives an errno, and costs no descriptor, connection or datagram. }
program sockets_bad_addresses;

{$mode objfpc}{$H+}

uses
  BaseUnix, Sockets, SocketChecks;

const
  Whole = SizeOf(TInetSockAddr);

procedure PassBadly(Socket: LongInt);
begin
  CheckError(fpBind(Socket, BeforeGap(15), 16), ESysEFAULT, 'bind');
  CheckError(fpBind(Socket, BeforeGap(16), 17), ESysEFAULT, 'a length beyond the address');
  CheckError(fpBind(Socket, BeforeGap(200), 200), ESysEINVAL, 'a length beyond any address');
  CheckError(fpConnect(Socket, BeforeGap(15), 16), ESysEFAULT, 'connect');
  CheckError(fpConnect(Socket, BeforeGap(16), TSockLen(-1)), ESysEINVAL, 'a negative length');
  CheckError(fpSendTo(Socket, PChar('x'), 1, 0, BeforeGap(15), 16), ESysEFAULT, 'sendto');
  Check(AddressOf(Socket).sin_port = 0, 'the socket is still unbound');
end;

procedure AskBadly(Socket: LongInt);
var
  Address: TInetSockAddr;
  Size: TSockLen;
begin
  Size := Whole;
  CheckError(fpGetSockName(Socket, BeforeGap(15), @Size), ESysEFAULT, 'getsockname');
  Size := Whole;
  CheckError(fpGetPeerName(Socket, BeforeGap(15), @Size), ESysEFAULT, 'getpeername');
  CheckError(fpGetSockName(Socket, @Address, BeforeGap(3)), ESysEFAULT, 'a bad length');
  Size := TSockLen(-1);
  CheckError(fpGetSockName(Socket, @Address, @Size), ESysEINVAL, 'a negative length');
  Size := 4;
  Check((fpGetSockName(Socket, BeforeGap(4), @Size) = 0) and (Size = Whole), 'an address is cut to fit');
end;

procedure AcceptBadly(Listener: LongInt);
var
  Client, Server: LongInt;
  Size: TSockLen;
begin
  Client := fpSocket(AF_INET, SOCK_STREAM, 0);
  Check(ConnectTo(Client, AddressOf(Listener)) = 0, 'connect');
  Size := Whole;
  CheckError(fpAccept(Listener, BeforeGap(15), @Size), ESysEFAULT, 'accept');
  if OnAnoa then
  begin
    CheckError(fpAccept(Listener, BeforeGap(16), nil), ESysEFAULT, 'accept without a length');
    Server := fpAccept(Listener, nil, nil);
    Check((Send(Server, 'hi') = 2) and (Receive(Client, 9) = 'hi'), 'the connection is kept');
  end
  else
    Server := fpSocket(AF_INET, SOCK_STREAM, 0);
  Check(Server = Client + 1, 'no descriptor has leaked');
  CloseAll([Client, Server]);
end;

procedure ReceiveBadly(Socket: LongInt);
var
  Letter: Char;
  Size: TSockLen;
begin
  Check(Send(Socket, 'x') = 1, 'send');
  Size := Whole;
  CheckError(fpRecvFrom(Socket, @Letter, 1, 0, BeforeGap(15), @Size), ESysEFAULT, 'recvfrom');
  Check(not OnAnoa or (Receive(Socket, 9) = 'x'), 'the datagram is kept');
end;

var
  Socket: LongInt;
begin
  Socket := fpSocket(AF_INET, SOCK_DGRAM, 0);
  FromEachCore(@PassBadly, Socket);
  Socket := Bound(SOCK_DGRAM);
  Check(ConnectTo(Socket, AddressOf(Socket)) = 0, 'connect');
  FromEachCore(@AskBadly, Socket);
  FromEachCore(@ReceiveBadly, Socket);
  FromEachCore(@AcceptBadly, Listening);
  WriteLn('finished');
end.
