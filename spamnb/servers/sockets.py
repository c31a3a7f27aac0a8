"""The sockets and threads of `spamnb serve`."""

import os
import select
import signal
import socket
import stat
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

from spamnb import log
from spamnb.errors import SettingsError, describe
from spamnb.mail.stream import CHUNK_BYTES
from spamnb.private import make_folders
from spamnb.servers.spamd import LARGE_BYTES, Answer, Spamd
from spamnb.servers.spamd_wire import RequestError, error_reply, read_request

# A whole request may take this many idle timeouts, so that a trickle can't keep its place for ever.
_TIMEOUTS_PER_REQUEST = 10
_LINGER_SECONDS = 1


class Limits(NamedTuple):
    connections: int = 400
    idle_seconds: float = 30


@contextmanager
def unix_listener(path: str, mode: int) -> Iterator[socket.socket]:
    path = os.path.abspath(path)
    make_folders(os.path.dirname(path))
    _remove_stale_socket(path)
    with socket.socket(socket.AF_UNIX) as listener:
        # The umask sets the mode as the socket appears, leaving no moment when it is open to all.
        previous = os.umask(~mode & 0o777)
        try:
            listener.bind(path)
        except OSError as error:
            raise SettingsError(f"{path}: {error.strerror or error}") from error
        finally:
            os.umask(previous)
        try:
            listener.listen(socket.SOMAXCONN)
            yield listener
        finally:
            with suppress(FileNotFoundError):
                os.unlink(path)


def tcp_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family, backlog=socket.SOMAXCONN)


def serve(listeners: list[socket.socket], spamd: Spamd, limits: Limits) -> None:
    """Answer clients until SIGTERM or SIGINT, and then finish the requests in hand."""
    stop_signalled, signal_end = socket.socketpair()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: signal_end.close())
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # there is nothing to reload
    places = threading.Semaphore(limits.connections)

    def attend(client: socket.socket) -> None:
        try:
            _attend(client, spamd, limits.idle_seconds)
        finally:
            places.release()
            client.close()

    with stop_signalled, ThreadPoolExecutor(limits.connections) as threads:
        for listener in listeners:
            listener.setblocking(False)
            address = listener.getsockname()
            log.to_stderr(
                "listening on "
                + (address if isinstance(address, str) else "{}:{}".format(*address))
            )
        stopping = False
        while not stopping:
            stopping = stop_signalled in select.select([*listeners, stop_signalled], [], [])[0]
            for client in _waiting_clients(listeners, socket.SOMAXCONN if stopping else 1):
                if places.acquire(blocking=False):
                    threads.submit(attend, client)
                else:
                    with client:
                        _refuse(client, RequestError("EX_TEMPFAIL", "too many connections"), 0)
        for listener in listeners:
            listener.close()


def _waiting_clients(listeners: list[socket.socket], most: int) -> Iterator[socket.socket]:
    for listener in listeners:
        for _ in range(most):
            try:
                yield listener.accept()[0]
            except BlockingIOError:
                break
            except OSError as error:  # out of descriptors, most likely
                log.to_stderr(f"can't accept a connection: {describe(error)}")
                time.sleep(0.1)
                break


def _attend(client: socket.socket, spamd: Spamd, idle_seconds: float) -> None:
    deadline = time.monotonic() + idle_seconds * _TIMEOUTS_PER_REQUEST

    def read(size: int) -> bytes:
        if time.monotonic() > deadline:
            raise TimeoutError
        return client.recv(size)

    client.settimeout(idle_seconds)
    with SpooledTemporaryFile(LARGE_BYTES) as message:
        try:
            request = read_request(read, message)
            answer = spamd.answer(request, message) if request else Answer([])
        except RequestError as error:
            _refuse(client, error, _LINGER_SECONDS)
        except TimeoutError:
            _refuse(client, RequestError("EX_TEMPFAIL", "timed out"), 0)
        except Exception as error:
            _refuse(client, RequestError("EX_IOERR", ascii(describe(error))), _LINGER_SECONDS)
        else:
            with suppress(OSError):  # the client has gone, and still has its message
                _send(client, answer.chunks)
            if answer.log:
                log.to_stderr(answer.log)
            with suppress(OSError):
                _hang_up(client, 0 if answer.log else _LINGER_SECONDS)


def _send(client: socket.socket, chunks: Iterable[bytes]) -> None:
    gathered = b""
    for chunk in chunks:
        gathered += chunk
        if len(gathered) >= CHUNK_BYTES:
            client.sendall(gathered)
            gathered = b""
    client.sendall(gathered)


def _refuse(client: socket.socket, error: RequestError, linger_seconds: float) -> None:
    log.to_stderr(f"refused: {error}")
    with suppress(OSError):
        client.settimeout(linger_seconds)
        client.sendall(error_reply(error))
        _hang_up(client, linger_seconds)


def _hang_up(client: socket.socket, linger_seconds: float) -> None:
    """Closing with input unread resets the connection, and the client may lose the reply."""
    client.shutdown(socket.SHUT_WR)
    client.settimeout(linger_seconds)
    deadline = time.monotonic() + linger_seconds
    while client.recv(CHUNK_BYTES) and time.monotonic() < deadline:
        pass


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
