{ Datagrams keep their bounds and name their sender. }
program sockets_datagrams;

{$mode objfpc}{$H+}

uses
  BaseUnix, Sockets, SocketChecks;

var
  Client, Server: LongInt;
  Address, Sender: TInetSockAddr;
  Size: TSockLen;
  Buffer: array[0..2] of Char;
begin
  Server := Bound(SOCK_DGRAM);
  Address := AddressOf(Server);
  Client := fpSocket(AF_INET, SOCK_DGRAM, 0);
  CheckError(Send(Client, 'x'), ESysEDESTADDRREQ, 'a datagram to nowhere');
  Check(fpSendTo(Client, PChar('first'), 5, 0, @Address, SizeOf(Address)) = 5, 'sendto');
  Check((ConnectTo(Client, Address) = 0) and (Send(Client, '') = 0), 'an empty datagram');
  Check(Send(Client, StringOfChar('x', 65507)) = 65507, 'the longest datagram');
  CheckError(Send(Client, StringOfChar('x', 65508)), ESysEMSGSIZE, 'a longer one');
  Size := SizeOf(Sender);
  Check((fpRecvFrom(Server, @Buffer, 3, 0, @Sender, @Size) = 3) and (Buffer = 'fir'), 'a datagram is cut to fit');
  Check(Sender.sin_port = AddressOf(Client).sin_port, 'recvfrom names the sender');
  Check((Receive(Server, 9) = '') and (Receive(Server, 70000) = StringOfChar('x', 65507)), 'each keeps its bounds');
  CheckError(fpListen(Server, 1), ESysEOPNOTSUPP, 'listen');
  CloseAll([Server]);
  Send(Client, 'anybody?');
  Check(Receive(Client, 9) = Failure(ESysECONNREFUSED), 'a connected socket hears of a closed port');
  CloseAll([Client]);
  WriteLn('finished');
end.
