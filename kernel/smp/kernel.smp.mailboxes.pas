{ A lock-free queue from any number of cores to one. The messages are its links, so it is never full.
  tests/models/mailbox.pml checks it, together with the way a core goes to sleep. }
unit Kernel.Smp.Mailboxes;

{$include kernel.inc}

interface

type
  PMessage = ^TMessage;
  TMessageHandler = procedure(Message: PMessage);
  TMessage = record
    Next: PMessage;
    Handler: TMessageHandler;
  end;

  { All zeroes is empty. }
  TMailbox = record
  strict private
    FNewest: PMessage;
  public
    { True if the mailbox was empty. Also a full barrier. }
    function Push(Message: PMessage): Boolean;
    { For the owner: a list, oldest first. }
    function TakeAll: PMessage;
    function IsEmpty: Boolean; inline;
  end;

implementation

function TMailbox.IsEmpty: Boolean;
begin
  Result := FNewest = nil;
end;

function TMailbox.Push(Message: PMessage): Boolean;
var
  Seen: PMessage;
begin
  { It fails only when another core has succeeded. Nothing is ever taken singly, so it does no harm if the
    newest message has left and come back in between. }
  repeat
    Seen := FNewest;
    Message^.Next := Seen;
  until InterlockedCompareExchange(Pointer(FNewest), Message, Seen) = Seen;
  Result := Seen = nil;
end;

function TMailbox.TakeAll: PMessage;
var
  Message, Older: PMessage;
begin
  Result := nil;
  Message := InterlockedExchange(Pointer(FNewest), nil);
  while Message <> nil do
  begin
    Older := Message^.Next;
    Message^.Next := Result;
    Result := Message;
    Message := Older;
  end;
end;

end.
