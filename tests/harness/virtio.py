"""What QEMU knows about a guest's virtio devices."""


def _queues(machine, name, index):
    monitor = machine.guest.monitor
    paths = sorted(device["path"] for device in monitor.call("x-query-virtio") if device["name"] == name)
    return [monitor.call("x-query-virtio-queue-status", path=path, queue=index) for path in paths]


def queue_progress(machine, name, index):
    """How many requests each device of that name has finished on one of its queues, modulo 65,536."""
    return [queue["used-idx"] for queue in _queues(machine, name, index)]


def is_set_up(machine, name, index):
    return all(queue["vring-desc"] for queue in _queues(machine, name, index))
