{ The console as descriptors 0, 1 and 2. Writing never yields, and the input is empty. }
unit Kernel.Fs.Console;

{$include kernel.inc}

interface

procedure OpenStandardDescriptors;

implementation

uses
  Kernel.Base.Errno, Kernel.Console, Kernel.Process.Descriptors, Kernel.Process.Files;

type
  TConsoleFile = object(TOpenFile)
    Stream: TConsoleStream;
    function Write(Buffer: PByte; Count: SizeInt): TResult; virtual;
    function IsTerminal: Boolean; virtual;
  end;

var
  EmptyInput: TOpenFile;
  Outputs: array[TConsoleStream] of TConsoleFile;

function TConsoleFile.Write(Buffer: PByte; Count: SizeInt): TResult;
begin
  WriteConsole(Stream, Buffer, Count);
  Result := Count;
end;

{ The run-time library flushes each line only to a terminal. }
function TConsoleFile.IsTerminal: Boolean;
begin
  Result := True;
end;

{ The reference that is kept here stops a close from freeing the variable. }
procedure AddForEver(var OpenFile: TOpenFile);
begin
  OpenFile.Retain;
  AddDescriptor(@OpenFile);
end;

procedure OpenStandardDescriptors;
var
  Stream: TConsoleStream;
begin
  EmptyInput.Init(DeviceFile, [ForReading]);
  AddForEver(EmptyInput);
  for Stream in TConsoleStream do
  begin
    Outputs[Stream].Init(DeviceFile, [ForWriting]);
    Outputs[Stream].Stream := Stream;
    AddForEver(Outputs[Stream]);
  end;
end;

end.
