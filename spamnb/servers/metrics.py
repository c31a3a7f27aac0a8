"""Prometheus metrics, summed over all of a server's workers.

Workers keep their counts in $PROMETHEUS_MULTIPROC_DIR, which must be set before this is imported.
"""

import time
from collections.abc import Iterator
from contextlib import closing

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from spamnb.engine.classifier import Result
from spamnb.errors import SpamnbError
from spamnb.servers.client import PIECE_BYTES, Client
from spamnb.servers.tally import Tally
from spamnb.store.store import open_store

_BUCKETS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.5, 2)
_HEAD_BYTES = 16 << 10


class Metrics(Tally):
    """A tally for Prometheus that also answers scrapes."""

    def __init__(self, store: str) -> None:
        self._store = store
        self._verdicts = Counter("spamnb_verdicts", "Messages scored", ["verdict"], registry=None)
        self._lessons = Counter("spamnb_lessons", "Lessons taken", ["label"], registry=None)
        self._rejected = Counter("spamnb_rejected", "Messages rejected", registry=None)
        self._errors = Counter("spamnb_errors", "Failed requests", registry=None)
        self._seconds = Histogram(
            "spamnb_latency_seconds", "Time to a verdict", buckets=_BUCKETS, registry=None
        )
        for label in ("spam", "ham", "unsure"):
            self._verdicts.labels(label)
        for label in ("spam", "ham", "forget"):
            self._lessons.labels(label)
        self._registry = CollectorRegistry()
        MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]
        self._registry.register(self)

    def verdict(self, result: Result, seconds: float, is_rejected: bool = False) -> None:
        self._verdicts.labels(result.verdict).inc()
        self._seconds.observe(seconds)
        self._rejected.inc(is_rejected)
        self._errors.inc(result.verdict == "unsure" and bool(result.reason))

    def lesson(self, label: str) -> None:
        self._lessons.labels(label).inc()

    def error(self) -> None:
        self._errors.inc()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            with closing(open_store(self._store)) as store, store.reading() as session:
                trained_at, behind = session.trained_at, session.seconds_behind(store.path)
        except SpamnbError:  # the errors are counted, and should still be seen
            return
        if trained_at:
            age = time.time() - trained_at
            yield GaugeMetricFamily("spamnb_model_age_seconds", "Since the last training run", age)
        if behind is not None:
            yield GaugeMetricFamily("spamnb_follower_lag_seconds", "Behind the primary", behind)

    async def attend(self, client: Client) -> None:
        head = b""
        while b"\n\n" not in head.replace(b"\r", b""):
            if len(head) > _HEAD_BYTES or not (piece := await client.receive(PIECE_BYTES)):
                return
            head += piece
        await _reply(client, "200 OK", generate_latest(self._registry))

    async def turn_away(self, client: Client) -> None:
        await _reply(client, "503 Service Unavailable", b"")


async def _reply(client: Client, status: str, body: bytes) -> None:
    head = f"HTTP/1.0 {status}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
    await client.send([f"{head}Content-Length: {len(body)}\r\n\r\n".encode(), body])
