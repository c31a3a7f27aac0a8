"""Time the milter, and weigh its process, at a site of many people. See docs/speed.md."""

import random
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import click
from common import SPAMNB, label, make_maildirs, print_table
from site_benchmark import as_sent, milter

from spamnb import Filter
from spamnb.jobs.evaluate.corpus import read_index

_LESSONS = 3
_MESSAGES = 3000


def serve(stack: ExitStack, db: Path, *options: str | Path) -> tuple[int, int]:
    """The process and its milter's port."""
    log = db.with_suffix(".log")
    command = [SPAMNB, "serve", "--db", db, "--config", "/dev/null", "--per-user", *options]
    command += ["--host", "127.0.0.1", "--milter-port", "0"]
    server = stack.enter_context(
        subprocess.Popen(command, stderr=stack.enter_context(log.open("w")))
    )
    stack.callback(server.terminate)
    while not (found := re.search(r":(\d+) \(milter\)", log.read_text())):
        assert server.poll() is None, log.read_text()
        time.sleep(0.1)
    return server.pid, int(found[1])


def rows(folder: Path, index: Path, people: list[str]) -> Iterator[list[object]]:
    corpus, chance = read_index(index), random.Random(0)
    first, second = corpus[: len(corpus) // 2], corpus[len(corpus) // 2 :]
    primary, follower = folder / "primary" / "db", folder / "follower" / "db"
    with Filter(primary, config="/dev/null") as shared:
        shared.train(*make_maildirs(folder, first))
        follower.parent.mkdir()
        shared.backup(follower)
        for person in people:
            with shared.for_user(person) as own:
                for is_spam, path in chance.sample(second, _LESSONS):
                    own.learn(Path(path).read_bytes(), label(is_spam))
    with ExitStack() as stack:
        hosts = {"primary": serve(stack, primary, "--socket", folder / "socket")}
        hosts["follower"] = serve(stack, follower, "--primary", folder / "socket")
        for name, (process, port) in hosts.items():
            times = []
            for _, path in chance.choices(second, k=_MESSAGES):
                mail, started = as_sent(path), time.perf_counter()
                milter(port, mail, chance.choice(people))
                times.append(1000 * (time.perf_counter() - started))
            peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
            slow = quantiles(times, n=100)[-1]
            yield [name, f"{median(times):.1f} ms", f"{slow:.1f} ms", f"{int(peak[0]) // 1000} MB"]


@click.command()
@click.argument("index", type=click.Path(True, path_type=Path))
@click.option("--people", default=1000, show_default=True)
def main(index: Path, people: int) -> None:
    """Each has a store, and each message goes to one of them at random."""
    names = [f"person{number}@example.net" for number in range(people)]
    with TemporaryDirectory() as scratch:
        print_table(["Host", "Median", "99%", "Memory"], rows(Path(scratch), index, names))


if __name__ == "__main__":
    main()
