{ A file that is larger than the guest's memory is copied from one share to another. }
program FilesLarge;

{$mode objfpc}{$H+}{$assertions on}

uses
  Classes, SysUtils, Anoa.Cores;

var
  Copying: Boolean;
  Turns: Integer;

procedure CountTurns(Counter: Pointer);
begin
  while Copying do
  begin
    Inc(PInteger(Counter)^);
    Yield;
  end;
end;

procedure CopyLargeFile;
var
  Source, Target: TFileStream;
  Counter: TTask;
begin
  Copying := True;
  Counter := Spawn(0, @CountTurns, @Turns);
  Source := TFileStream.Create('/ro/large', fmOpenRead);
  Target := TFileStream.Create('/rw/large', fmCreate);
  Target.CopyFrom(Source, 0);
  Assert(FileFlush(Target.Handle));
  Target.Free;
  Source.Free;
  Copying := False;
  Assert(Turns > 1, 'other threads run while one waits for the host');
  Counter.Join;
end;

begin
  CopyLargeFile;
  WriteLn('finished');
end.
