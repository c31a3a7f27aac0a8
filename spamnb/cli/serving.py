"""`spamnb serve`."""

import gc
import os
import re
import signal
from collections.abc import Iterator
from ipaddress import ip_network
from tempfile import TemporaryDirectory
from typing import Any

import click

from spamnb import log
from spamnb.cli.options import PATH, open_filter, scoring_options, store_options
from spamnb.servers import systemd
from spamnb.servers.milter import Milter
from spamnb.servers.people import People
from spamnb.servers.primary import Primary
from spamnb.servers.scoring import Filters
from spamnb.servers.serving import LOOPBACK, STOP_SIGNALS, Limits, Network, Service, serve
from spamnb.servers.site import Site
from spamnb.servers.sockets import Listener, tcp_listeners, unix_listener
from spamnb.servers.spamd import Spamd
from spamnb.servers.tally import Tally
from spamnb.servers.workers import supervise
from spamnb.units import DAY_SECONDS

_PORT = click.IntRange(0, 65535)


def _octal(_context: click.Context, _option: click.Parameter, text: str) -> int:
    if not re.fullmatch("0?[0-7]{3}", text):
        raise click.BadParameter("give three octal digits, such as 660")
    return int(text, 8)


def _networks(_context: click.Context, _option: click.Parameter, given: list[str]) -> list[Network]:
    entries = [each for listed in given for each in listed.split(",")]
    try:
        return [ip_network(each.strip(), strict=False) for each in entries]
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command("serve")
@click.option(
    "--socket",
    "path",
    type=PATH,
    help="Be spamd on this socket. [default: spamnb.sock beside the store]",
)
@click.option(
    "--socket-mode",
    default="600",
    show_default=True,
    callback=_octal,
    metavar="OCTAL",
    help="The sockets' permissions.",
)
@click.option("--port", type=_PORT, help="Listen on TCP instead, or as well.")
@click.option("--milter-socket", type=PATH, help="Be a milter for Postfix or Sendmail here.")
@click.option("--milter-port", type=_PORT, help="Be a milter on TCP.")
@click.option("--rspamd-port", type=_PORT, help="Answer Rspamd's spamd client on TCP.")
@click.option("--metrics-port", type=_PORT, help="Serve Prometheus metrics.")
@click.option("--host", help="The address for the ports. [default: 127.0.0.1 and ::1]")
@click.option(
    "--allow-from",
    multiple=True,
    callback=_networks,
    metavar="NETWORK",
    help="Who may connect over TCP. [default: loopback]",
)
@click.option("--allow-learning", is_flag=True, help="Accept TELL requests.")
@click.option(
    "--primary", metavar="ADDRESS", help="The server that learns, and has people's stores."
)
@click.option("--per-user", is_flag=True, help="Let the User header or recipient choose the store.")
@click.option("--reject-cutoff", type=float, help="The milter rejects from this probability up.")
@click.option(
    "--workers", type=click.IntRange(1, 256), default=1, show_default=True, help="Processes."
)
@click.option(
    "--max-connections",
    type=click.IntRange(1),
    default=Limits().connections,
    show_default=True,
    help="For each worker.",
)
@click.option(
    "--idle-timeout",
    type=click.FloatRange(0.01, DAY_SECONDS),
    default=Limits().idle_seconds,
    show_default=True,
    metavar="SECONDS",
    help="Drop a client that is silent for so long.",
)
@store_options
@scoring_options
@click.pass_context
def serve_command(
    context: click.Context,
    /,
    path: str | None,
    socket_mode: int,
    port: int | None,
    milter_socket: str | None,
    milter_port: int | None,
    rspamd_port: int | None,
    metrics_port: int | None,
    host: str | None,
    allow_from: list[Network],
    allow_learning: bool,
    primary: str | None,
    per_user: bool,
    workers: int,
    max_connections: int,
    idle_timeout: float,
    **options: Any,
) -> None:
    """Answer Postfix and Sendmail as a milter, and spamc and Exim as spamd.

    \b
    Example:
      spamnb serve --socket /run/spamnb/spamnb.sock --socket-mode 660
    """
    ports = {"spamd": port, "milter": milter_port, "rspamd": rspamd_port, "metrics": metrics_port}
    if host and all(each is None for each in ports.values()):
        raise click.UsageError("--host needs --port")
    spamnb, upstream = open_filter(options), Primary(primary) if primary else None
    site = Site(spamnb.settings)
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)  # kept until they can be acted on
    listeners = systemd.inherited_listeners()
    if not (listeners or path or milter_socket) and {port, milter_port, rspamd_port} == {None}:
        path = os.path.join(os.path.dirname(spamnb.settings.db), "spamnb.sock")
    opened = _listeners({"spamd": path, "milter": milter_socket}, socket_mode, host, ports)
    listeners += ((name, context.with_resource(each)) for name, each in opened)
    tally, metrics = Tally(), None
    if any(name == "metrics" for name, _ in listeners):
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = context.with_resource(TemporaryDirectory())
        from spamnb.servers.metrics import Metrics  # its library reads that variable on import

        tally = metrics = Metrics(spamnb.settings.store)

    def work() -> None:
        gc.set_threshold(1000, 10, 10)  # unlike a batch, a server can't let garbage pile up
        filters = Filters(spamnb, per_user)
        people = People(filters, site, upstream)
        spamd = Spamd(filters, people, tally, upstream, allow_learning)
        named: dict[str, Service | None] = {
            "milter": Milter(filters, site, people, tally),
            "rspamd": spamd._replace(is_for_rspamd=True),
            "metrics": metrics,
        }
        # A worker that stops mustn't remove the socket's file from under the others.
        services = [
            (each if workers == 1 else Listener(each.socket), named.get(name) or spamd)
            for name, each in listeners
        ]
        limits = Limits(max_connections, idle_timeout, allow_from or LOOPBACK)
        serve(services, limits, tally, filters.keep_up)

    for name, each in listeners:
        kind = f" ({name})" if name in ("milter", "rspamd", "metrics") else ""
        log.to_stderr(f"listening on {each.address}{kind}")
    systemd.notify_ready()
    if workers == 1:
        work()
    else:
        supervise(work, workers)


def _listeners(
    paths: dict[str, str | None], mode: int, host: str | None, ports: dict[str, int | None]
) -> Iterator[tuple[str, Listener]]:
    for name, path in paths.items():
        if path:
            yield name, unix_listener(path, mode)
    for name, port in ports.items():
        if port is not None:
            yield from ((name, each) for each in tcp_listeners(host, port))
