{ The list of read-only files whose text the kernel makes up when they are read, such as /etc/hosts. The file system
  shows them if it is linked; registering one does not link it. }
unit Kernel.Fs.Synthetic;

{$include kernel.inc}

interface

type
  { Takes a generator's whole text and keeps the part that one read asked for, so no text is ever stored. }
  TGeneratedText = record
    Window: PByte;
    WindowStart, WindowSize, Size: Int64;
    procedure AddBytes(Data: PByte; Count: SizeInt);
    procedure Add(const Text: string);
    procedure Add(Text: PChar);
  end;

  { Runs on the reader's thread, on any core, for each read. May wait. }
  TGenerator = procedure(var Text: TGeneratedText);

  PSyntheticFile = ^TSyntheticFile;
  TSyntheticFile = record
    Next: PSyntheticFile;
    Path: PChar;
    Generator: TGenerator;
  end;

  TSyntheticFileHandler = procedure(const Synthetic: TSyntheticFile);

{ At set-up. The path is absolute and is not copied. }
procedure RegisterSyntheticFile(Path: PChar; Generator: TGenerator);
{ Calls the handler for each file registered so far, and for each later one. }
procedure ObserveSyntheticFiles(Handler: TSyntheticFileHandler);

implementation

uses
  Kernel.Boot.Faults, Kernel.Mem.Objects;

var
  First: PSyntheticFile;
  Observer: TSyntheticFileHandler;

procedure TGeneratedText.AddBytes(Data: PByte; Count: SizeInt);
var
  Index: SizeInt;
begin
  for Index := 0 to Count - 1 do
  begin
    if (Size >= WindowStart) and (Size - WindowStart < WindowSize) then
      Window[Size - WindowStart] := Data[Index];
    Inc(Size);
  end;
end;

procedure TGeneratedText.Add(const Text: string);
begin
  AddBytes(@Text[1], Length(Text));
end;

procedure TGeneratedText.Add(Text: PChar);
begin
  AddBytes(PByte(Text), StrLen(Text));
end;

procedure RegisterSyntheticFile(Path: PChar; Generator: TGenerator);
var
  Synthetic: PSyntheticFile;
begin
  Synthetic := AllocateObject(SizeOf(TSyntheticFile));
  if Synthetic = nil then
    Panic(['too little memory for ', Path]);
  Synthetic^.Path := Path;
  Synthetic^.Generator := Generator;
  Synthetic^.Next := First;
  First := Synthetic;
  if Assigned(Observer) then
    Observer(Synthetic^);
end;

procedure ObserveSyntheticFiles(Handler: TSyntheticFileHandler);
var
  Synthetic: PSyntheticFile;
begin
  Observer := Handler;
  Synthetic := First;
  while Synthetic <> nil do
  begin
    Handler(Synthetic^);
    Synthetic := Synthetic^.Next;
  end;
end;

end.
