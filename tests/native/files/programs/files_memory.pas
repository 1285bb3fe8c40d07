{ The two structures of the volume in memory, against plain models, also while allocations fail. }
program FilesMemory;

{$include anoa.inc}

uses
  Classes, Math, SysUtils, Kernel.Base.Errno, Kernel.Fs.Tmpfs.Contents, Kernel.Fs.Tmpfs.Entries, Kernel.Fs.Tmpfs.Space,
  Kernel.Mem.Objects, Kernel.Mem.Pages, Kernel.Mem.Vm.Access, Kernel.Process;

function RandomBytes(Count: SizeInt): TBytes;
var
  Index: SizeInt;
begin
  Result := nil;
  SetLength(Result, Count + 1);
  for Index := 0 to Count - 1 do
    Result[Index] := 1 + Random(255);
end;

{ Near the edges of pages, and of the 2 MiB that a tree of height 1 holds. }
function RandomOffset: SizeInt;
const
  Edges: array[0..3] of SizeInt = (0, 4096, 20480, 2 * 1024 * 1024);
begin
  Result := Max(0, Edges[Random(Length(Edges))] + Random(3) - 1 + Random(2) * (Random(9000) - 4500));
end;

procedure CheckContents(OriginalSize: SizeInt);
var
  Contents: TContents;
  Original, Model, Data: TBytes;
  Step, Offset, Count: SizeInt;
begin
  Contents := Default(TContents);
  Original := RandomBytes(OriginalSize);
  Model := Copy(Original, 0, OriginalSize);
  Contents.Show(PByte(Original), OriginalSize);
  for Step := 1 to 60 do
  begin
    Offset := RandomOffset;
    Count := Random(10000);
    Data := RandomBytes(Count);
    case Random(6) of
      0:
        begin
          Assert(Contents.Resize(Offset) = Success);
          SetLength(Model, Offset);
        end;
      1, 2:
        begin
          Count := Contents.Write(Offset, PByte(Data), Count);
          Assert((Count = High(Data)) or (PageFailureOdds > 0));
          if Count > 0 then
          begin
            SetLength(Model, Max(Length(Model), Offset + Count));
            Move(Data[0], Model[Offset], Count);
          end;
        end;
    else
      Count := Contents.Read(Offset, PByte(Data), Count);
      Assert(Count = EnsureRange(Length(Model) - Offset, 0, High(Data)));
      Assert(CompareMem(PByte(Data), PByte(Model) + Offset, Count));
    end;
    Assert(Contents.Size = Length(Model));
  end;
  Contents.Resize(0);
end;

procedure CheckLimits;
var
  Contents: TContents;
  Value: Int64;
begin
  Contents := Default(TContents);
  Value := 42;
  Assert(Contents.Write(MaxFileSize - 7, @Value, 8) = -EFBIG);
  Assert(Contents.Write(MaxFileSize - 8, @Value, 8) = 8);
  Assert(PagesInUse = 5, 'a sparse file takes one page at each height');
  Value := 0;
  Assert((Contents.Read(MaxFileSize - 8, @Value, 8) = 8) and (Value = 42));
  Contents.Resize(0);
  while Contents.Write(Contents.Size + 4095, @Value, 1) = 1 do
    ;
  Assert((PagesInUse = PageTotal div 2) and (FreeSpace = 0));
  Contents.Resize(0);
end;

{ The file system checks a buffer beforehand, but another thread may unmap it meanwhile. }
procedure CheckBufferThatGoesBad;
var
  Contents: TContents;
  Data: TBytes;
begin
  Contents := Default(TContents);
  Data := RandomBytes(10000);
  BadStart := @Data[5000];
  BadEnd := @Data[10000];
  Assert((Contents.Write(0, @Data[4000], 2000) = -EFAULT) and (Contents.Size = 0) and (PagesInUse = 0));
  Assert((Contents.Write(0, @Data[0], 10000) = 4096) and (Contents.Size = 4096));
  Contents.Resize(10000);
  Assert((Contents.Read(0, @Data[0], 10000) = -EFAULT) and (Contents.Read(0, @Data[4000], 2000) = -EFAULT));
  BadStart := nil;
  BadEnd := nil;
  Contents.Resize(0);
end;

procedure CheckEntries;
var
  Entries: TEntries;
  Model: TStringList;
  Step, Index: Integer;
  Name: string;
  Next: PEntry;
begin
  Entries := Default(TEntries);
  Model := TStringList.Create;
  Model.UseLocale := False;
  Model.CaseSensitive := True;
  Model.Sorted := True;
  for Step := 1 to 20000 do
  begin
    Name := StringOfChar(Chr(60 + Random(3) * 60), 1 + 126 * Random(3)) + IntToStr(Random(100));
    Assert(Model.Find(Name, Index) = (Entries.Find(Name) <> nil));
    if Entries.Find(Name) <> nil then
    begin
      Entries.Remove(Entries.Find(Name));
      Model.Delete(Index);
    end
    else if Entries.Add(Name, nil, Random(High(DWord))) then
      Index := Model.Add(Name) + 1;
    Next := Entries.After(Name);
    Assert((Next = nil) = (Index = Model.Count));
    Assert((Next = nil) or (Next^.Name = Model[Index]));
  end;
  for Name in Model do
    Entries.Remove(Entries.Find(Name));
  Assert(Entries.IsEmpty);
  Model.Free;
end;

var
  Seed: Integer;
begin
  CheckLimits;
  CheckBufferThatGoesBad;
  for Seed := 1 to 100 do
  begin
    RandSeed := Seed;
    PageFailureOdds := Seed mod 2 * 5;
    CheckContents(Seed mod 3 * 11000);
  end;
  ObjectFailureOdds := 10;
  CheckEntries;
  Assert((PagesInUse = 0) and (ObjectsInUse = 0) and (FreeSpace = TotalSpace) and (Stored = 0));
  WriteLn('finished');
end.
