"""--gdb stops at the first line, breaks in handlers and methods, and lists the threads."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

from harness import run_builder, start_builder

PROGRAM = """program Shop; uses SysUtils, Classes, Anoa.Http;
type TClerk = class(TThread) procedure Execute; override; end;
procedure TClerk.Execute;
begin
  Sleep(600000);
end;
function Compare(A, B: Pointer): Integer;
begin
  Result := 0;
end;
procedure Order(Request: THttpRequest; Response: THttpResponse);
var Item: string; List: TList;
begin
  Item := Request.Query['item'];
  List := TList.Create; List.Add(nil); List.Add(nil); List.Sort(@Compare); List.Free;
  Response.Send(Item);
end;
begin
  TClerk.Create(False);
  Http.Get('/', @Order);
  Http.Listen(80);
end."""
GDB_VERSION = int(re.search(r" (\d+)\.\S+\n", subprocess.getoutput("gdb --version"))[1])
COMMANDS = f"""break {"TClerk::Execute" if GDB_VERSION < 16 else "shop.pas:Execute"}
continue
break shop.pas:15
continue
print Item
anoa-threads
tbreak Compare
continue
backtrace
continue
"""


def test_a_guest_that_cannot_boot_is_explained(write):
    script = "#!/bin/sh\ncase $1 in --version|-L) exit; esac\necho not today\nexit 1\n"
    qemu = write("bin/qemu-system-x86_64", script)
    qemu.chmod(0o755)
    environment = {**os.environ, "PATH": f"{qemu.parent}:{os.environ['PATH']}"}
    result = run_builder("--gdb", write("p.pas", "begin end."), env=environment)
    assert (result.returncode, result.stderr) == (125, "anoa: the guest died while booting; QEMU said:\nnot today\n")


def test_threads_are_listed_when_the_program_has_taken_the_kernel_s_names(write):
    write("kernel.base.cores.pas", "unit Kernel.Base.Cores; interface var CoreRecords: Integer; implementation end.")
    program = write("p.pas", "uses Kernel.Base.Cores; var Scheduler: Byte; begin WriteLn(CoreRecords, Scheduler) end.")
    assert "running\n  #0  main program at p.pas:1" in run_builder("--gdb", program, input="anoa-threads\n").stdout


def test_a_session(write, tmp_path):
    # Longer than a socket's path may be.
    temporary = tmp_path / ("é, " * 40)
    temporary.mkdir()
    environment = {**os.environ, "TMPDIR": str(temporary)}
    flags = ("--gdb", write("shop.pas", PROGRAM), "-c", 2, "--net", "isolated", "-p", "0:80")
    with start_builder(*flags, stdin=subprocess.PIPE, env=environment) as builder, ThreadPoolExecutor() as pool:
        transcript = pool.submit(builder.stdout.read)
        try:
            builder.stdin.write(COMMANDS)
            builder.stdin.flush()
            url = next(line for line in builder.stderr if " is listening at " in line).split()[-1]
            assert urlopen(f"{url}/?item=tea", timeout=60).read() == b"tea"
        finally:
            builder.kill()
        text = transcript.result()
    assert os.listdir(temporary) == []
    assert re.search(r"main \(\) at shop\.pas:19\n", text)
    assert re.search(r"EXECUTE \(this=\w+\) at shop\.pas:5\n", text)
    assert re.search(r"\$1 = \w+ 'tea'", text)
    assert re.search(r"running\n  #0  Shop\.Order at shop\.pas:15\n", text)
    assert re.search(
        r"parked\n(  #.*\n)+  #\d+ +sysutils\.Sleep\n(  #.*\n)*  #\d+ +Shop\.TClerk\.Execute at shop\.pas:5", text
    )
    assert {"0", "1"} == set(re.findall(r"core (\d), thread", text))
    # gdb's own backtrace gets through the stock sorting routines.
    assert re.search(r"#0  COMPARE .*\n(#.*CLASSES.*\n)+#\d.* in ORDER", text)
