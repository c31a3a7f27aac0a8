"""`spamnb serve`."""

import os
import re
import signal
from typing import Any

import click

from spamnb.cli.options import PATH, open_filter, scoring_options, store_options
from spamnb.servers.scoring import Filters
from spamnb.servers.serving import STOP_SIGNALS, Limits, serve
from spamnb.servers.sockets import tcp_listeners, unix_listener
from spamnb.servers.spamd import Spamd


def _octal(_context: click.Context, _option: click.Parameter, text: str) -> int:
    if not re.fullmatch("0?[0-7]{3}", text):
        raise click.BadParameter("give three octal digits, such as 660")
    return int(text, 8)


@click.command("serve")
@click.option("--socket", "path", type=PATH, help="[default: spamnb.sock beside the store]")
@click.option("--socket-mode", default="600", show_default=True, callback=_octal, metavar="OCTAL")
@click.option("--port", type=click.IntRange(0, 65535), help="Listen on TCP instead, or as well.")
@click.option("--host", help="The address for --port. [default: 127.0.0.1 and ::1]")
@click.option("--allow-learning", is_flag=True, help="Accept TELL requests.")
@click.option("--per-user", is_flag=True, help="Let each request's User header choose the store.")
@click.option(
    "--max-connections", type=click.IntRange(1), default=Limits().connections, show_default=True
)
@click.option(
    "--idle-timeout",
    type=click.FloatRange(0.01, 86400),
    default=Limits().idle_seconds,
    show_default=True,
    metavar="SECONDS",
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
    host: str | None,
    allow_learning: bool,
    per_user: bool,
    max_connections: int,
    idle_timeout: float,
    **options: Any,
) -> None:
    """Answer spamc, Exim and spamass-milter over SpamAssassin's spamd protocol.

    \b
    Example:
      spamnb serve --socket /run/spamnb/spamnb.sock --socket-mode 660
    """
    if host and port is None:
        raise click.UsageError("--host needs --port")
    spamnb = open_filter(options)
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)  # kept until they can be acted on
    listeners = []
    if path or port is None:
        path = path or os.path.join(os.path.dirname(spamnb.settings.db), "spamnb.sock")
        listeners.append(context.with_resource(unix_listener(path, socket_mode)))
    if port is not None:
        listeners += map(context.with_resource, tcp_listeners(host, port))
    spamd = Spamd(Filters(spamnb, per_user), allow_learning=allow_learning)
    serve([(listener, spamd) for listener in listeners], Limits(max_connections, idle_timeout))
