"""Accepting clients until told to stop. One thread attends to them all."""

import asyncio
import resource
import signal
import socket
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple, Protocol, TypeVar

from spamnb import log
from spamnb.errors import describe
from spamnb.servers.client import Client
from spamnb.servers.sockets import Listener

Value = TypeVar("Value")

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_PAUSE_SECONDS = 0.1


class Limits(NamedTuple):
    connections: int = 400
    idle_seconds: float = 30


class Service(Protocol):
    async def attend(self, client: Client) -> None: ...

    async def turn_away(self, client: Client) -> None:
        """Tell a client that there are too many, without waiting for it."""


class Lane:
    """Runs slow work beside the server, one piece at a time."""

    def __init__(self) -> None:
        self._thread: ThreadPoolExecutor | None = ThreadPoolExecutor(1)
        try:
            self._thread.submit(int)  # now, while a failure to start harms no request
        except RuntimeError as error:
            log.to_stderr(f"slow requests will hold up others: {error}")
            self._thread = None

    async def run(self, work: Callable[[], Value]) -> Value:
        return await asyncio.wrap_future(self._thread.submit(work)) if self._thread else work()


def serve(services: Sequence[tuple[Listener, Service]], limits: Limits) -> None:
    """Answer clients until SIGTERM or SIGINT, and then finish the requests in hand."""
    # Each connection needs a socket and a spool, and the usual soft limit is only 1,024.
    with suppress(ValueError, OSError):
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = max(soft, 2 * limits.connections + 1024)
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, hard % (1 << 63)), hard))
    asyncio.run(_Server(limits).run(services))


class _Server:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._tasks: set[asyncio.Task[None]] = set()
        self._attended = 0

    async def run(self, services: Sequence[tuple[Listener, Service]]) -> None:
        loop, stopped = asyncio.get_running_loop(), asyncio.Event()
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # there is nothing to reload
        for number in STOP_SIGNALS:
            loop.add_signal_handler(number, stopped.set)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        for listener, service in services:
            listener.socket.setblocking(False)
            self._listen(listener, service)
            log.to_stderr(f"listening on {listener.address}")
        await stopped.wait()
        for listener, service in services:
            listener.withdraw()
            for _ in range(socket.SOMAXCONN):  # those who have connected are in hand too
                if not self._accept(listener, service):
                    break
            loop.remove_reader(listener.socket)
            listener.socket.close()
        await asyncio.gather(*self._tasks)

    def _listen(self, listener: Listener, service: Service) -> None:
        if listener.socket.fileno() >= 0:
            asyncio.get_running_loop().add_reader(listener.socket, self._accept, listener, service)

    def _accept(self, listener: Listener, service: Service) -> bool:
        loop = asyncio.get_running_loop()
        try:
            client = Client(listener.socket.accept()[0], self._limits.idle_seconds)
        except BlockingIOError:
            return False
        except OSError as error:  # out of descriptors, most likely
            log.to_stderr(f"can't accept a connection: {describe(error)}")
            loop.remove_reader(listener.socket)
            loop.call_later(_PAUSE_SECONDS, self._listen, listener, service)
            return False
        task = loop.create_task(self._attend(client, service))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return True

    async def _attend(self, client: Client, service: Service) -> None:
        self._attended += 1
        try:
            has_room = self._attended <= self._limits.connections
            await (service.attend if has_room else service.turn_away)(client)
        except Exception as error:
            log.to_stderr(f"dropped a client: {describe(error)}")
        finally:
            self._attended -= 1
            client.socket.close()
