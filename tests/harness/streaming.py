"""Checks of an echo service that several tests share."""

import hashlib
import random
import socket
from concurrent.futures import ThreadPoolExecutor

from .waiting import wait_until


def is_probing_a_closed_window(connection):
    _, _, retransmits, _, backoff = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 5)
    return backoff > 0 and retransmits == 0


def check_echo(send, receive, mebibytes, held_back=None):
    """With `held_back`, the socket underneath, nothing is read until the guest has stopped the writer."""
    block = random.Random(mebibytes).randbytes(1 << 20)
    sent, received, progress = hashlib.sha1(), hashlib.sha1(), []

    def write():
        for number in range(mebibytes):
            piece = block[number:] + block[:number]
            sent.update(piece)
            send(piece)
            progress.append(number)

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        if held_back:
            wait_until(lambda: is_probing_a_closed_window(held_back))
            assert len(progress) < mebibytes // 2
        for _ in range(mebibytes):
            received.update(receive(1 << 20))
        writing.result()
    assert received.digest() == sent.digest()
