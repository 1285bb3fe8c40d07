{ Goes wrong on its last core, in the way that the argument names. The tests find lines by their comments. }
program CoreReports;

uses
  Classes, SysUtils, Anoa.Cores, Kernel.Base.Panics;

var
  Nowhere: PInteger = nil;

function Recurse(Depth: Integer): Integer;
begin
  Result := Recurse(Depth + 1) + Depth; // recursion
end;

procedure TakeHugeFrame;
var
  Room: array[1..6 shl 20] of Byte;
begin
  Room[1] := 1; // huge frame
  WriteLn(Room[1]);
end;

procedure Hog;
var
  Began: QWord;
begin
  Began := GetTickCount64;
  { The kernel counts the time that the core really ran, which on a busy host is less. }
  while GetTickCount64 - Began < 3000 do // hog
    ;
end;

procedure Fail(const Kind: string);
var
  List: TStringList;
begin
  case Kind of
    'overflow': Recurse(0);
    'huge frame': TakeHugeFrame;
    'raise': raise Exception.Create('first line'#10'anoa: second line'); // raise
    'nil': Nowhere^ := 1; // nil
    'stock fault': CompareMem(Nowhere, @Kind, 100); // stock fault
    'stock raise':
      begin
        List := TStringList.Create;
        try
          List.Delete(5); // stock raise
        finally
          List.Free;
        end;
      end;
    'panic': Panic(['as asked, ', 42]); // panic
    'hog': Hog;
  end;
end;

procedure Work(Unused: Pointer);
begin
  TThread.NameThreadForDebugging('worker');
  Fail(ParamStr(1)); // work
  WriteLn('survived');
end;

procedure Chatter(Unused: Pointer);
begin
  repeat
    Sleep(1);
  until False;
end;

begin
  Write('before');
  Spawn(0, @Chatter);
  Spawn(CoreCount - 1, @Work).Join;
end.
