{ A library that a deployment preloads into QEMU, whose user network can only forward from sockets that it made itself.
  Asked to bind an address that one of the process's descriptors already has, it puts that socket in the new one's
  place. So one QEMU after another accepts from the same queue, and no byte takes a detour.

  It is linked without the run-time library, and calls only the C library of the process. }
unit Borrowing;

{$mode objfpc}

interface

implementation

const
  { Linux's numbers. }
  Dup2Call = 33;
  BindCall = 49;
  ListenCall = 50;
  InternetFamily = 2;
  SocketLevel = 1;
  TypeOption = 3;

  { A lent socket gets the lowest free descriptor, and arrives before the guest has any connection. }
  LastDescriptor = 4095;
  { Linux lowers it to net.core.somaxconn. }
  LongestQueue = 65535;

type
  TAddress = record
    Family, Port: Word;
    Host: DWord;
  end;

function SystemCall(Number: PtrInt): LongInt; cdecl; varargs; external name 'syscall';
function GetSockName(Socket: LongInt; out Address: TAddress; var Size: DWord): LongInt; cdecl;
  external name 'getsockname';
function GetSockOpt(Socket, Level, Option: LongInt; out Value: LongInt; var Size: DWord): LongInt; cdecl;
  external name 'getsockopt';

function KindOf(Socket: LongInt): LongInt;
var
  Size: DWord;
begin
  Size := SizeOf(Result);
  if GetSockOpt(Socket, SocketLevel, TypeOption, Result, Size) <> 0 then
    Result := -1;
end;

function IsBoundTo(Socket: LongInt; const Wanted: TAddress): Boolean;
var
  Address: TAddress;
  Size: DWord;
begin
  Size := SizeOf(Address);
  Result := (GetSockName(Socket, Address, Size) = 0) and (QWord(Address) = QWord(Wanted));
end;

function Bind(Socket: LongInt; constref Address: TAddress; Size: DWord): LongInt; cdecl; public name 'bind';
var
  Lent: LongInt;
begin
  if (Address.Family = InternetFamily) and (Address.Port <> 0) then
    for Lent := 0 to LastDescriptor do
      if IsBoundTo(Lent, Address) and (KindOf(Lent) = KindOf(Socket)) and (SystemCall(Dup2Call, Lent, Socket) >= 0) then
        Exit(0);
  Result := SystemCall(BindCall, Socket, @Address, Size);
end;

{ QEMU asks for a queue of one, which would turn clients away. }
function Listen(Socket, Backlog: LongInt): LongInt; cdecl; public name 'listen';
begin
  Result := SystemCall(ListenCall, Socket, LongestQueue);
end;

end.
