"""The commands for QEMU in the manual, as they stand there."""

import re
import shlex

import pytest

from anoa import tools
from harness import ROOT, build_image
from harness.bare import BareMachine

PAGE = (ROOT / "docs" / "hypervisors.md").read_text().replace("\\\n", "")
MICROVM, Q35 = re.findall(r"^qemu-system-x86_64 .*", PAGE, re.MULTILINE)


def start(command):
    image = str(build_image("device_service.pas").path)
    # An older QEMU has no such action; the page says so.
    if tools.why_no_qemu((7, 1)):
        command = command.replace("exit-failure", "shutdown")
    return BareMachine([image if word == "hello.elf" else word for word in shlex.split(command)])


@pytest.mark.parametrize(("command", "status"), [(MICROVM, 1), (Q35, 0)], ids=["microvm", "q35"])
def test_a_service_answers_and_stops(command, status, fetch_8080):
    with start(command) as guest:
        guest.wait_for_output("listening")
        assert fetch_8080("/echo", b"hello") == b"hello"
        guest.order("system_powerdown")
        assert guest.wait() == status
        assert guest.output.splitlines() == ["listening", "stopped", "anoa: exit code 0"]


@pytest.mark.parametrize(("command", "status"), [(MICROVM, 255), (Q35, 1)], ids=["microvm", "q35"])
def test_a_crash_shows(command, status, fetch_8080):
    with start(command) as guest:
        guest.wait_for_output("listening")
        with pytest.raises(ConnectionError):
            fetch_8080("/crash")
        assert guest.wait() == (0 if command == Q35 and tools.why_no_qemu((7, 1)) else status)
        assert guest.output.splitlines()[-1] == "anoa: exit code 255"
