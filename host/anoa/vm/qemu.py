"""QEMU's command line: the machine and its devices."""

from pathlib import Path

from .. import offers, tools
from ..errors import BuilderError
from ..settings import Settings
from .launch import mount_tag

QUICK_FIRMWARE = "qboot.rom"
_MACHINES = {"microvm": "microvm,acpi=on,rtc=on,pit=off,pic=off", "pc": "pc,usb=off"}


def escaped(value: str | Path) -> str:
    """A comma ends a value in QEMU's options, unless it is doubled."""
    return str(value).replace(",", ",,")


def uses_kvm(choice: str) -> bool:
    obstacle = choice == "tcg" or offers.why_no_kvm()
    if obstacle and choice == "kvm":
        raise BuilderError(f"KVM cannot be used: {obstacle}; try --accel tcg")
    return not obstacle


def accelerator(choice: str) -> list[str]:
    return ["-accel", "kvm", "-cpu", "host"] if uses_kvm(choice) else ["-accel", "tcg,thread=multi", "-cpu", "max"]


def virtio_device(settings: Settings, kind: str, *properties: str) -> list[str]:
    transport = ["pci", "disable-legacy=on"] if settings.machine == "pc" else ["device"]
    return ["-device", ",".join([f"{kind}-{transport[0]}", *transport[1:], *properties])]


def machine(settings: Settings) -> list[str]:
    return [
        *("-nodefaults", "-no-user-config", "-display", "none", "-no-reboot"),
        *("-M", _MACHINES[settings.machine]),
        # Some distributions drop it. SeaBIOS, the default, takes longer.
        *(("-bios", QUICK_FIRMWARE) if tools.has_firmware(QUICK_FIRMWARE) else ()),
        *accelerator(settings.accel),
        *("-smp", str(settings.cores), "-m", f"{settings.memory}B"),
        *("-global", "virtio-mmio.force-legacy=false"),
        *("-device", "isa-debug-exit,iobase=0xf4,iosize=4"),
        *virtio_device(settings, "virtio-rng"),
    ]


def channels(settings: Settings, serial: int, host: int, monitor: int) -> list[str]:
    """The serial port, the host channel and QMP, each on an inherited socket."""
    return [
        *("-chardev", f"socket,id=serial,fd={serial}", "-serial", "chardev:serial"),
        *("-chardev", f"socket,id=monitor,fd={monitor}", "-mon", "chardev=monitor,mode=control"),
        *("-chardev", f"socket,id=host,fd={host}"),
        *virtio_device(settings, "virtio-serial", "max_ports=2"),
        *("-device", "virtserialport,nr=1,name=anoa.host,chardev=host"),
    ]


def vsock(settings: Settings, descriptor: int) -> list[str]:
    """The descriptor is the host kernel's device, or a connection to the back end."""
    if settings.vsock_cid:
        return virtio_device(settings, "vhost-vsock", f"guest-cid={settings.vsock_cid}", f"vhostfd={descriptor}")
    return [
        *("-object", f"memory-backend-memfd,id=memory,size={settings.memory}B,share=on"),
        *("-M", "memory-backend=memory", "-chardev", f"socket,id=vsock,fd={descriptor}"),
        *virtio_device(settings, "vhost-user-vsock", "chardev=vsock"),
    ]


def volumes(settings: Settings) -> list[str]:
    arguments = []
    for index, volume in enumerate(settings.volumes):
        tag = mount_tag(index)
        share = f"local,id={tag},path={escaped(volume.host)},security_model=none,multidevs=remap"
        arguments += ["-fsdev", share + (",readonly=on" if volume.read_only else "")]
        arguments += virtio_device(settings, "virtio-9p", f"fsdev={tag}", f"mount_tag={tag}")
    return arguments
