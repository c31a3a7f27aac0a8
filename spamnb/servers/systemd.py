"""Socket activation and readiness, as sd_listen_fds(3) and sd_notify(3) describe them."""

import os
import socket
from contextlib import suppress

from spamnb.servers.sockets import Listener

_FIRST_DESCRIPTOR = 3


def inherited_listeners() -> list[tuple[str, Listener]]:
    """The sockets that systemd has passed in, each with its FileDescriptorName."""
    if os.environ.get("LISTEN_PID") != str(os.getpid()):
        return []
    count = int(os.environ.get("LISTEN_FDS", 0))
    names = dict(enumerate(os.environ.get("LISTEN_FDNAMES", "").split(":")))
    return [
        (names.get(number, ""), Listener(socket.socket(fileno=_FIRST_DESCRIPTOR + number)))
        for number in range(count)
    ]


def notify_ready() -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(b"READY=1", "\0" + address[1:] if address[0] == "@" else address)
