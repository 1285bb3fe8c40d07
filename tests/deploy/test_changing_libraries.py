"""A version holds its libraries, whatever becomes of the host's."""

import os
import signal

from harness import wait_until
from harness.clibraries import compile_c

PROGRAM = """uses SysUtils, Anoa.Http;
function version: LongInt; cdecl; external 'version';
procedure Tell(Request: THttpRequest; Response: THttpResponse); begin Response.Send(IntToStr(version)) end;
begin WriteLn(version); Http.Get('/', @Tell); Http.Listen(80) end."""


def test_watch_follows_a_library_and_a_version_outlives_it(site, tmp_path):
    def save(body):
        return compile_c(tmp_path / "source" / "libversion.so", f"int version(void) {{ {body}; }}")

    def await_message(text):
        assert any(text in line for line in builder.stderr)

    program = tmp_path / "source" / "Linked.pas"
    program.parent.mkdir()
    program.write_text(PROGRAM)
    with site.start("-w", "--deploy", program, *site.flags()) as builder:
        await_message("libversion.so is neither installed nor beside the program")
        for version in (1, 2):
            save(f"return {version}")
            await_message("is serving")
            wait_until(lambda expected=str(version): site.get() == expected)
        library = save("*(volatile int *)8 = 0; return 3")
        wait_until(lambda: "version in libversion.so at " in site.log())
    library.unlink()
    assert site.get() == "2"
    killed = site.status()["pid"]
    os.kill(killed, signal.SIGKILL)
    wait_until(lambda: site.status()["pid"] not in (killed, None) and site.status()["state"] == "serving")
    assert site.get() == "2"
