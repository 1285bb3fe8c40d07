"""The interface moves between two NICs while Linux's TCP talks to it."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import boot
from harness.namespace import BRIDGE
from harness.virtio import queue_progress

PLAIN = "host_mtu=1280,csum=off,guest_csum=off,host_tso4=off,guest_tso4=off"
SPARE_NIC = ["-netdev", "tap,id=spare,ifname=spare,script=no,downscript=no"]
SPARE_NIC += ["-device", f"virtio-net-device,netdev=spare,mac=52:54:00:00:00:99,{PLAIN}"]
PIECE = 1 << 19
SWITCHES = 8
TRANSMIT = 1


@pytest.mark.parametrize("cores", [1, 3])
def test_a_transfer_survives_switches_between_unlike_devices(cores):
    data = random.Random(cores).randbytes((SWITCHES + 1) * PIECE)
    with boot("device_switch.pas", net="bridge", cores=cores, ports=[80, 81], qemu_arguments=SPARE_NIC) as guest:
        guest.link.ip(f"link set spare master {BRIDGE} up")
        with guest.connect() as echo, guest.connect(81) as control, ThreadPoolExecutor() as pool:
            echoed, answers = echo.makefile("rb"), control.makefile()
            sending = pool.submit(echo.sendall, data)
            received, devices = echoed.read(PIECE), set()
            for switch in range(SWITCHES):
                control.sendall(b"0" if switch % 2 else b"1")
                devices.add(answers.readline())
                received += echoed.read(PIECE)
            sending.result()
        is_exact = received == data
        assert is_exact
        assert devices == {"1500 offloads\n", "1280 plain\n"}
        assert all(count > 0 for count in queue_progress(guest, "virtio-net", TRANSMIT))
