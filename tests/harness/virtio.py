"""What QEMU knows about a guest's virtio devices."""


def queue_progress(machine, name, index):
    """How many requests each device of that name has finished on one of its queues, modulo 65,536."""
    monitor = machine.guest.monitor
    paths = sorted(device["path"] for device in monitor.call("x-query-virtio") if device["name"] == name)
    return [monitor.call("x-query-virtio-queue-status", path=path, queue=index)["used-idx"] for path in paths]
