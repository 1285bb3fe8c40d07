"""What QEMU knows about a guest's virtio devices."""


def _queues(machine, name, index):
    monitor = machine.guest.monitor
    paths = sorted(device["path"] for device in monitor.call("x-query-virtio") if device["name"] == name)
    return [monitor.call("x-query-virtio-queue-status", path=path, queue=index) for path in paths]


def queue_progress(machine, name, index):
    """How many requests each device of that name has finished on one of its queues, modulo 65,536."""
    return [_used_index(machine, queue["vring-used"]) for queue in _queues(machine, name, index)]


def _used_index(machine, ring):
    """From the guest's memory, since with vhost QEMU's own count stands still."""
    return int(machine.guest.monitor.human(f"xp /1hx {ring + 2:#x}").split()[-1], 16) if ring else 0


def is_set_up(machine, name, index):
    return all(queue["vring-desc"] for queue in _queues(machine, name, index))
