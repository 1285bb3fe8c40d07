"""What the container runtime urunc gives QEMU for a guest of its type linux, as its source shows."""

from .namespace import GUEST_ADDRESS, HOST_ADDRESS, TAP

# As many pod networks have it, the gateway lies outside the subnet.
ADDRESS = f"ip={GUEST_ADDRESS}::{HOST_ADDRESS}:255.255.255.255:urunc:eth0:off"
SANDBOX = "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny"


def command_line(environment, command, has_network=True):
    program, *arguments = (f"'{word.strip()}'" if " " in word.strip() else word for word in command)
    address = [ADDRESS] if has_network else []
    return " ".join(["panic=-1 console=ttyS0", *address, *environment, f"init={program} --", " ".join(arguments)])


def urunit_configuration(environment):
    return "".join(f"{line}\n" for line in ["UES", *environment, "UEE", "UCS", "UID:0", "GID:0", "WD:/", "UCE"])


def _qemu(kernel, line, words):
    # In place of -cpu host -enable-kvm.
    machine = ["qemu-system-x86_64", "-m", "268M", "-L", "/usr/share/qemu", "-cpu", "max", "--sandbox", SANDBOX]
    return [*machine, "-kernel", str(kernel), *words.split(), "-no-reboot", "-nodefaults", "-append", line]


def qemu_of_2025(kernel, environment, command):
    """June 2025: everything is on the command line, and the NIC has neither an MTU nor the pod's MAC address."""
    nic = f"-net nic,model=virtio -net tap,script=no,downscript=no,ifname={TAP}"
    return _qemu(kernel, command_line(environment, command), f"-nographic -vga none {nic} -serial stdio")


def qemu_of_2026(kernel, environment, command, folder, mtu=1500):
    words = "-display none -vga none -serial stdio -monitor null -smp 1"
    words += f" -netdev tap,id=net0,script=no,downscript=no,ifname={TAP}"
    words += f" -device virtio-net-pci,netdev=net0,host_mtu={mtu},mac=02:00:00:00:00:02"
    if "urunit" in command[0]:
        (folder / "urunit.conf").write_text(urunit_configuration(environment), encoding="utf-8")
        words += f" -initrd {folder}/urunit.conf"
        environment = ["retain_initrd", "URUNIT_CONFIG=/sys/firmware/initrd"]
    return _qemu(kernel, command_line([*environment, "URUNIT_DEFROUTE=1"], command), words)
