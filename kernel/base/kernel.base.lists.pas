{ A singly linked list of records that hold their own link, so adding one needs no memory. }
unit Kernel.Base.Lists;

{$include kernel.inc}

interface

type
  { TItem has a field Next that points to its like. All zeroes is an empty list. }
  generic TLinkedList<TItem> = object
  public type
    PItem = ^TItem;
  public
    First: PItem;
    { At the front. }
    procedure Add(Item: PItem);
    { The item must be in the list. }
    procedure Remove(Item: PItem);
  end;

implementation

procedure TLinkedList.Add(Item: PItem);
begin
  Item^.Next := First;
  First := Item;
end;

procedure TLinkedList.Remove(Item: PItem);
var
  Link: ^PItem;
begin
  Link := @First;
  while Link^ <> Item do
    Link := @Link^^.Next;
  Link^ := Item^.Next;
end;

end.
