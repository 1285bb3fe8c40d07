"""A guest on KVM without the builder."""

from harness.bare import start_bare


def test_a_crash_reaches_the_console_and_pvpanic():
    console = ["-chardev", "file,id=c,path=console", "-device", "virtio-serial-pci", "-device", "virtconsole,chardev=c"]
    arguments = ["-accel", "kvm", "-smp", "2", *console, "-device", "pvpanic-pci", "-action", "panic=pause"]
    with start_bare("device_ending.pas", "pc", "console=hvc0 -- panic", *arguments) as guest:
        assert guest.wait_for_pause() == "guest-panicked"
        assert guest.read("console").splitlines()[-1] == "anoa: exit code 255"
