{ Runs a group of the checks in observe.c, which prints what glibc's functions give. It runs on Linux too. }
program GlibcCalls;

{$mode objfpc}{$H+}

uses
  CThreads, SysUtils;

procedure Observe(Group, Argument: PChar); cdecl; external 'observe' name 'observe';

begin
  Observe(PChar(ParamStr(1)), PChar(ParamStr(2)));
end.
