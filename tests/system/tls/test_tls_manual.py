"""The manual's programs run as printed; the first also as a deployment."""

import os
import re
import subprocess

import pytest

from harness import ROOT, boot, run_builder
from harness.programs import manual_program

PAGE = (ROOT / "docs" / "tls.md").read_text()
SESSIONS = re.findall(r"```pascal\nprogram (\w+);.*?```console\n\$ (.*?)\n(.*?)\n```", PAGE, re.DOTALL)


@pytest.fixture
def folder(tmp_path):
    subprocess.run(re.search(r"mkdir tls\n.*?cert.pem\n", PAGE, re.DOTALL)[0], shell=True, cwd=tmp_path, check=True)
    return tmp_path


def run_session(command, port, folder):
    command = command.replace("localhost:8443", f"localhost:{port}")
    environment = os.environ | {"no_proxy": "*"}
    printed = subprocess.check_output(command, shell=True, cwd=folder, env=environment, stdin=subprocess.DEVNULL)
    return printed.decode().strip()


@pytest.mark.parametrize(("name", "command", "expected"), SESSIONS[1:], ids=[name for name, *_ in SESSIONS[1:]])
def test_session(folder, name, command, expected):
    with boot(manual_program(name, folder), "-v", f"{folder}/tls:/tls:ro", ports=[443], memory="32M") as guest:
        assert guest.url.startswith("https://")
        assert run_session(command, guest.address[1], folder) == expected
        assert guest.stop() == 0


def test_a_deployment_asks_for_its_health_by_https(folder):
    name, command, expected = SESSIONS[0]
    program = manual_program(name, folder)
    environment = os.environ | {"XDG_STATE_HOME": str(folder / "state")}
    flags = ["--net", "isolated", "-v", f"{folder}/tls:/tls:ro", "-p", "0:443", "-p", "0:80"]
    try:
        result = run_builder("--deploy", program, *flags, env=environment)
        port = re.search(r"serving at https://127.0.0.1:(\d+), http://", result.stderr)
        assert port, result.stderr
        assert run_session(command, port[1], folder) == expected
        (folder / "tls" / "key.pem").write_text("")
        result = run_builder("--deploy", program, *flags, env=environment)
        assert (result.returncode, "ETlsError: /tls/key.pem holds no private key" in result.stderr) == (1, True)
        assert run_session(command, port[1], folder) == expected
    finally:
        run_builder("--stop", name, env=environment)
