"""The guest that a user would pick instead, Debian's cloud kernel with an initramfs; and the same files on the host."""

import functools
import re
import shutil
from pathlib import Path

from bench.guests import Guest, has_kvm
from bench.network import GUEST_ADDRESS, LOOPBACK
from bench.peers.stacks import Stack
from bench.processes import Process
from bench.servers import HTTP, Greeting, Server, System, serve
from bench.shell import WORK, Word, run

KERNEL = WORK / "linux-kernel"
MODULE_FOLDERS = {"modules": ("virtio_mmio", "virtio_net"), "pci": ("virtio_pci", "virtio_net"), "bridge": ("bridge",)}
INIT = f"""#!/bin/busybox sh
busybox mount -t proc proc /proc
busybox mount -t devtmpfs dev /dev
for module in /modules/*; do busybox insmod $module; done
busybox ip address add {GUEST_ADDRESS}/24 dev eth0
busybox ip link set eth0 up
echo 4096 > /proc/sys/net/ipv4/tcp_max_syn_backlog
busybox sh /start
busybox reboot -f
"""


@functools.cache
def _fetch_kernel() -> None:
    """Keeps the kernel, and each folder's modules numbered in the order in which they load."""
    if all((KERNEL / folder).exists() for folder in MODULE_FOLDERS):
        return
    shutil.rmtree(KERNEL, ignore_errors=True)
    unpacked = WORK / "linux-package"
    shutil.rmtree(unpacked, ignore_errors=True)
    unpacked.mkdir()
    run("apt-get", "update", "-qq")
    package = re.findall(r"Depends: (linux-image\S+)", run("apt-cache", "depends", "linux-image-cloud-amd64"))[0]
    run("apt-get", "download", package, folder=unpacked)
    run("dpkg-deb", "-x", next(unpacked.glob("*.deb")), unpacked)
    version = next((unpacked / "lib/modules").iterdir()).name
    run("depmod", "-b", unpacked, version)
    for folder, names in MODULE_FOLDERS.items():
        (unpacked / "kept" / folder).mkdir(parents=True)
        steps = run("modprobe", "-d", unpacked, "-S", version, "-a", "--show-depends", *names)
        for index, module in enumerate(dict.fromkeys(re.findall(r"^insmod (.+?) *$", steps, re.MULTILINE))):
            shutil.copy(module, unpacked / "kept" / folder / f"{index:02}-{Path(module).name}")
    shutil.copy(unpacked / "boot" / f"vmlinuz-{version}", unpacked / "kept" / "vmlinuz")
    (unpacked / "kept").rename(KERNEL)
    shutil.rmtree(unpacked)


def _clock_options() -> str:
    """Under emulation Linux may hang while it measures the time-stamp counter, which runs at the host's rate."""
    if has_kvm():
        return ""
    megahertz = re.findall(r"cpu MHz\s*: ([\d.]+)", Path("/proc/cpuinfo").read_text())[0]
    return f"tsc_early_khz={round(float(megahertz) * 1000)} tsc=reliable"


class LinuxGuest(Guest):
    def __init__(self, name: str, stack: Stack, greeting: Greeting = HTTP, cores: int = 1, pci: bool = False) -> None:
        super().__init__(name, greeting, cores)
        self.packages = ("busybox-static", "cpio", "kmod", *stack.packages)
        self._stack = stack
        self._modules = KERNEL / ("pci" if pci else "modules")
        self._initramfs = WORK / f"{stack.name}{'-pci' if pci else ''}.cpio.gz"

    def build(self) -> None:
        _fetch_kernel()
        root = self._stack.make_root()
        shutil.copytree(self._modules, root / "modules")
        (root / "init").write_text(INIT)
        (root / "init").chmod(0o755)
        pack = 'find . | cpio -o -H newc --quiet | gzip -1 > "$0"'
        run("bash", "-o", "pipefail", "-c", pack, self._initramfs, folder=root)

    def files(self) -> list[Path]:
        return [KERNEL / "vmlinuz", self._initramfs]

    def boot_options(self) -> list[Word]:
        command_line = f"console=ttyS0 quiet panic=-1 reboot=t mitigations=off {_clock_options()}"
        return ["-kernel", KERNEL / "vmlinuz", "-initrd", self._initramfs, "-append", command_line]


class Container(System):
    """Runs on the host's own kernel and cores, in a root folder and a process namespace of its own."""

    def __init__(self, name: str, stack: Stack) -> None:
        self.name = name
        self.packages = ("busybox-static", *stack.packages)
        self._stack = stack
        self._root = Path()

    def build(self) -> None:
        self._root = self._stack.make_root()

    def start(self) -> Server:
        enter = 'mount --rbind /dev "$0/dev" && exec chroot "$0" /bin/busybox sh /start'
        process = Process(["unshare", "--mount", "--pid", "--kill-child", "sh", "-c", enter, self._root])
        return serve(process, LOOPBACK, HTTP)
