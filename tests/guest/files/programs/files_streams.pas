{ A file stream: sparse, locked, and without a name. }
program FilesStreams;

{$mode objfpc}{$H+}{$assertions on}

uses
  Classes, SysUtils, FileChecks;

procedure CheckStreams;
var
  Stream: TFileStream;
  Refused: Boolean;
begin
  Stream := TFileStream.Create('stream', fmCreate);
  Stream.WriteAnsiString(StringOfChar('x', 300000));
  Stream.Position := Int64(5) shl 30;
  Stream.WriteDWord(7);
  Assert((Stream.Size = Int64(5) shl 30 + 4) and FileFlush(Stream.Handle));
  Stream.Size := 300004;
  Refused := False;
  try
    TFileStream.Create('stream', fmOpenRead or fmShareDenyNone);
  except
    on EFOpenError do
      Refused := True;
  end;
  Assert(Refused, 'a new file is locked');
  Assert(DeleteFile('stream'));
  Stream.Position := 0;
  Assert((Stream.Size = 300004) and (Stream.ReadAnsiString = StringOfChar('x', 300000)), 'it outlives its name');
  Stream.Free;
end;

begin
  RunInEachFolder(@CheckStreams);
end.
