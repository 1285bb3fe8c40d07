{ Shows the files that the builder put into the image (host/anoa/build/embed.py writes the table). They take no memory
  until they are changed, and the changes last until the guest ends. }
unit Kernel.Fs.Embedded;

{$include kernel.inc}

interface

procedure PlaceEmbeddedFiles;

implementation

uses
  Kernel.Fs.Root, Kernel.Fs.Tmpfs.Files, Kernel.Process.Files;

type
  { The table ends with an entry that has no path. }
  PEmbeddedEntry = ^TEmbeddedEntry;
  TEmbeddedEntry = record
    Path: PChar;
    Kind, Permissions: QWord;
    Data: PByte;
    Size: Int64;
  end;

var
  FirstEntry: TEmbeddedEntry; weakexternal name 'anoa_embedded_files';

procedure PlaceEntry(const Entry: TEmbeddedEntry);
var
  Vnode: PTmpfsFile;
begin
  if TFileKind(Entry.Kind) = DirectoryFile then
  begin
    PlaceFolder(Entry.Path, Entry.Permissions);
    Exit;
  end;
  Vnode := NewTmpfsFile(Entry.Permissions);
  Place(Entry.Path, Vnode);
  Vnode^.Kind := TFileKind(Entry.Kind);
  Vnode^.Contents.Show(Entry.Data, Entry.Size);
end;

procedure PlaceEmbeddedFiles;
var
  Entry: PEmbeddedEntry;
begin
  Entry := @FirstEntry;
  while (Entry <> nil) and (Entry^.Path <> nil) do
  begin
    PlaceEntry(Entry^);
    Inc(Entry);
  end;
end;

end.
