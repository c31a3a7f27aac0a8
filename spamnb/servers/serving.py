"""Accepting clients until told to stop. One thread attends to them all."""

import asyncio
import ctypes
import resource
import signal
import socket
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import NamedTuple, Protocol, TypeVar

from spamnb import log
from spamnb.errors import describe
from spamnb.servers.client import Client
from spamnb.servers.sockets import Listener
from spamnb.servers.tally import Tally

Value = TypeVar("Value")
Network = IPv4Network | IPv6Network
Chore = Callable[[], Coroutine[None, None, None]]

LOOPBACK = (ip_network("127.0.0.0/8"), ip_network("::1"))
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_PAUSE_SECONDS = 0.1
# Options of glibc's mallopt.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


class Limits(NamedTuple):
    connections: int = 400
    idle_seconds: float = 30
    networks: Sequence[Network] = LOOPBACK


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


def serve(
    services: Sequence[tuple[Listener, Service]], limits: Limits, tally: Tally, chore: Chore
) -> None:
    """Answer clients until SIGTERM or SIGINT, and then finish the requests in hand."""
    # Each connection needs up to two sockets and two spools; the usual soft limit is only 1,024.
    with suppress(ValueError, OSError):
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = max(soft, 4 * limits.connections + 1024)
        allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    _give_back_large_blocks()
    asyncio.run(_Server(limits, tally).run(services, chore))


def _give_back_large_blocks() -> None:
    """Fix the thresholds that glibc would raise with each large message, until it kept 64 MB."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 1 << 20)
        mallopt(_M_TRIM_THRESHOLD, 4 << 20)


class _Server:
    def __init__(self, limits: Limits, tally: Tally) -> None:
        self._limits, self._tally = limits, tally
        self._tasks: dict[Client, asyncio.Task[None]] = {}

    async def run(self, services: Sequence[tuple[Listener, Service]], chore: Chore) -> None:
        loop, stopped = asyncio.get_running_loop(), asyncio.Event()
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # there is nothing to reload
        for number in STOP_SIGNALS:
            loop.add_signal_handler(number, stopped.set)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        for listener, service in services:
            listener.socket.setblocking(False)
            self._listen(listener, service)
        background = loop.create_task(chore())
        await stopped.wait()
        background.cancel()
        for listener, service in services:
            listener.withdraw()
            for _ in range(socket.SOMAXCONN):  # those who have connected are in hand too
                if not self._accept(listener, service):
                    break
            loop.remove_reader(listener.socket)
            listener.socket.close()
        for client in self._tasks:
            if client.is_busy is not None:  # it would stay connected after its request
                grace = self._limits.idle_seconds if client.is_busy else 0
                loop.call_later(grace, client.stop_receiving)
        await asyncio.gather(*self._tasks.values())

    def _listen(self, listener: Listener, service: Service) -> None:
        if listener.socket.fileno() >= 0:
            asyncio.get_running_loop().add_reader(listener.socket, self._accept, listener, service)

    def _accept(self, listener: Listener, service: Service) -> bool:
        loop = asyncio.get_running_loop()
        try:
            connection, peer = listener.socket.accept()
        except BlockingIOError:
            return False
        except OSError as error:  # out of descriptors, most likely
            log.to_stderr(f"can't accept a connection: {describe(error)}")
            loop.remove_reader(listener.socket)
            loop.call_later(_PAUSE_SECONDS, self._listen, listener, service)
            return False
        if connection.family != socket.AF_UNIX and not self._is_allowed(peer[0]):
            log.to_stderr(f"refused {peer[0]}: see --allow-from")
            connection.close()
            return True
        client = Client(connection, self._limits.idle_seconds)
        has_room = len(self._tasks) < self._limits.connections
        self._tasks[client] = loop.create_task(self._attend(client, service, has_room))
        return True

    def _is_allowed(self, peer: str) -> bool:
        address = ip_address(peer)
        address = getattr(address, "ipv4_mapped", None) or address
        return any(address in network for network in self._limits.networks)

    async def _attend(self, client: Client, service: Service, has_room: bool) -> None:
        try:
            await (service.attend if has_room else service.turn_away)(client)
        except Exception as error:
            self._tally.error()
            log.to_stderr(f"dropped a client: {describe(error)}")
        finally:
            del self._tasks[client]
            client.socket.close()
