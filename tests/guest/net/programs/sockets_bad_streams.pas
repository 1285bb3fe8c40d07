{ A bad buffer gives EFAULT, and the stream neither gains nor loses a byte. }
program sockets_bad_streams;

{$mode objfpc}{$H+}

uses
  BaseUnix, Sockets, SocketChecks;

const
  MiB = 1024 * 1024;

var
  Client, Server: LongInt;

procedure SendBadly(Socket: LongInt);
begin
  Check(Send(Socket, 'before') = 6, 'send');
  CheckError(fpSend(Socket, nil, 1, 0), ESysEFAULT, 'no buffer');
  CheckError(fpSend(Socket, BeforeGap(10), 11, 0), ESysEFAULT, 'a count beyond the buffer');
  CheckError(fpSend(Socket, BeforeGap(10), 11, MSG_DONTWAIT), ESysEFAULT, 'the same without waiting');
  CheckError(fpWrite(Socket, PChar(BeforeGap(10)), 11), ESysEFAULT, 'the same by write');
  if OnAnoa then
  begin
    CheckError(fpSend(Socket, BeforeGap(10), High(size_t), 0), ESysEFAULT, 'a negative count');
    CheckError(fpSend(Socket, BeforeGap(100000), 100001, MSG_DONTWAIT), ESysEFAULT, 'a fault after many pages');
    CheckError(fpSend(Socket, BeforeGap(MiB), MiB + 1, 0), ESysEFAULT, 'a fault beyond what fits at once');
  end;
  Check(Send(Socket, 'after') = 5, 'send');
  Check(Receive(Server, 11, MSG_WAITALL) = 'beforeafter', 'nothing else was sent');
end;

procedure ReceiveBadly(Socket: LongInt);
begin
  Check((Send(Client, 'precious') = 8) and (Polled(Socket, POLLIN) = POLLIN), 'send');
  CheckError(fpRecv(Socket, nil, 8, 0), ESysEFAULT, 'no buffer');
  CheckError(fpRecv(Socket, BeforeGap(7), 8, 0), ESysEFAULT, 'a count beyond the buffer');
  CheckError(fpRecv(Socket, BeforeGap(7), 8, MSG_PEEK), ESysEFAULT, 'the same for a peek');
  CheckError(fpRecv(Socket, BeforeGap(7), 8, MSG_WAITALL), ESysEFAULT, 'the same for all of it');
  CheckError(fpRead(Socket, PChar(BeforeGap(7)), 8), ESysEFAULT, 'the same by read');
  CheckError(fpRecv(Socket, Pointer(@ReceiveBadly), 8, 0), ESysEFAULT, 'code is no buffer');
  Check(fpRecv(Socket, BeforeGap(8), 1000, 0) = 8, 'a receive needs only what it fills');
  Check(CompareByte(BeforeGap(8)^, PChar('precious')^, 8) = 0, 'nothing was consumed');
end;

begin
  MakePair(Client, Server);
  FromEachCore(@SendBadly, Client);
  FromEachCore(@ReceiveBadly, Server);
  Check(fpSend(Client, BeforeGap(MiB), MiB + 1, MSG_DONTWAIT) > 0, 'a send that cannot wait looks only at what fits');
  CloseAll([Client, Server]);
  WriteLn('finished');
end.
