"""Timing whole commands, in turns, for the benchmark. Needs GNU time."""

import compileall
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

import spamnb

Command = Sequence[str | Path]

# pip compiles a package as it installs it, but not a checkout, and Python may be told never to.
compileall.compile_dir(spamnb.__path__[0], quiet=1)


class Cost(NamedTuple):
    """`megabytes` is the peak of the largest process."""

    wall: float
    cpu: float
    megabytes: float

    def __str__(self) -> str:
        if self.wall < 0.5:
            times = f"{self.wall * 1000:.0f} ms, {self.cpu * 1000:.0f} ms CPU"
        else:
            times = f"{self.wall:.2f} s, {self.cpu:.2f} s CPU"
        return f"{times}, {self.megabytes:.0f} MB"


def cost(
    command: Command,
    stdin: str | Path = os.devnull,
    out: str | Path = os.devnull,
    memory: bool = True,
) -> Cost:
    """Without `memory` there is no wrapper, which matters for commands of a few milliseconds."""
    with NamedTemporaryFile("r") as peak, open(stdin, "rb") as source, open(out, "wb") as sink:
        wrapper = ["/usr/bin/time", "-q", "-f", "%M", "-o", peak.name] if memory else []
        started = time.perf_counter()
        process = subprocess.Popen([*wrapper, *command], stdin=source, stdout=sink)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in (0, 1, 2):  # those are verdicts
            raise RuntimeError(f"{command} exited {process.returncode}")
        return Cost(wall, usage.ru_utime + usage.ru_stime, int(peak.read() or 0) / 1000)


def in_turns(rounds: int, *runs: Callable[[int], Cost]) -> list[Cost]:
    """Each run's median. A run is told the round's number."""
    costs = [[run(number) for run in runs] for number in range(rounds)]
    return [
        Cost(*map(statistics.median, zip(*column, strict=True)))
        for column in zip(*costs, strict=True)
    ]


def together(*costs: Cost) -> Cost:
    walls, cpus, peaks = zip(*costs, strict=True)
    return Cost(sum(walls), sum(cpus), max(peaks))
