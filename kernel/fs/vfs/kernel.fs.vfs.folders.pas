{ An open folder, from which a lookup can start. A lookup needs every vnode from the root down, for "..", mounts and
  confined links, so the folder keeps its path, as the current folder does. }
unit Kernel.Fs.Vfs.Folders;

{$include kernel.inc}

interface

uses
  Kernel.Base.Errno, Kernel.Fs.Vfs.Files, Kernel.Fs.Vfs.Mounts, Kernel.Fs.Vfs.Vnodes, Kernel.Process.Files;

type
  PFolderFile = ^TFolderFile;
  TFolderFile = object(TVnodeFile)
  strict private
    FPath: TPlainPath;
  public
    { Takes over the reference to the opened vnode, and the path's text, which comes from AllocateObject. }
    constructor Init(Opened: PVnode; AModes: TFileModes; const Path: TPlainPath);
    procedure Close; virtual;
    { Makes a path that is relative to this folder absolute. }
    function Resolve(var Text: TPathText): TResult;
  end;

implementation

uses
  Kernel.Mem.Objects;

constructor TFolderFile.Init(Opened: PVnode; AModes: TFileModes; const Path: TPlainPath);
begin
  inherited Init(Opened, AModes);
  FPath := Path;
end;

procedure TFolderFile.Close;
begin
  FreeObject(FPath.Text);
  inherited Close;
end;

function TFolderFile.Resolve(var Text: TPathText): TResult;
var
  Size: SizeInt;
begin
  Size := StrLen(Text);
  if FPath.Length + 1 + Size > MaxPathLength then
    Exit(-ENAMETOOLONG);
  Move(Text, Text[FPath.Length + 1], Size + 1);
  Move(FPath.Text^, Text, FPath.Length);
  Text[FPath.Length] := '/';
  Result := Success;
end;

end.
