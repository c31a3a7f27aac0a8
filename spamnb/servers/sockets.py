"""The sockets that a server listens on."""

import errno
import os
import socket
import stat
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from spamnb.errors import SettingsError
from spamnb.private import make_folders


@dataclass
class Listener:
    """A listening socket. `file` is the path and inode of a Unix socket."""

    socket: socket.socket
    file: tuple[str, int] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.withdraw()
        self.socket.close()

    @property
    def address(self) -> str:
        if isinstance(address := self.socket.getsockname(), str):
            return address
        host, port, *_ = address
        return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"

    def withdraw(self) -> None:
        """Remove the socket's file. Once the socket is closed, the path may be another server's."""
        with suppress(FileNotFoundError):
            if self.file and self.socket.fileno() >= 0:
                path, inode = self.file
                if os.lstat(path).st_ino == inode:
                    os.unlink(path)


def unix_listener(path: str, mode: int) -> Listener:
    path = os.path.abspath(path)
    make_folders(os.path.dirname(path))
    _remove_stale_socket(path)
    listener = socket.socket(socket.AF_UNIX)
    # The umask sets the mode as the socket appears, leaving no moment when it is open to all.
    previous = os.umask(~mode & 0o777)
    try:
        listener.bind(path)
    except OSError as error:
        listener.close()
        raise SettingsError(f"{path}: {error.strerror or error}") from error
    finally:
        os.umask(previous)
    listener.listen(socket.SOMAXCONN)
    return Listener(listener, (path, os.lstat(path).st_ino))


def tcp_listeners(host: str | None, port: int) -> list[Listener]:
    """Listen on each of the host's addresses, or on both loopbacks, where the machine has them."""
    found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    listeners: list[Listener] = []
    for family, address in sorted({(entry[0], str(entry[4][0])) for entry in found}):
        try:
            server = socket.create_server((address, port), family=family, backlog=socket.SOMAXCONN)
        except OSError as error:
            if listeners and error.errno in (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL):
                continue
            raise
        listeners.append(Listener(server))
        port = server.getsockname()[1]
    return listeners


def _remove_stale_socket(path: str) -> None:
    if not os.path.lexists(path):
        return
    if not stat.S_ISSOCK(os.lstat(path).st_mode):
        raise SettingsError(f"{path}: exists and is not a socket")
    with socket.socket(socket.AF_UNIX) as probe:
        try:
            probe.connect(path)
        except ConnectionRefusedError:
            os.unlink(path)
            return
    raise SettingsError(f"{path}: another server is listening here")
