"""bogofilter's inputs and output formats, translated onto `Filter`."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import IO, NamedTuple

from spamnb import __version__, log
from spamnb.engine.classifier import Result, Verdict, unsure
from spamnb.errors import MailboxError
from spamnb.filter import Filter
from spamnb.mail.stamp import stamp
from spamnb.mail.stream import CHUNK_BYTES, Read, read_message, read_stdin, remaining_chunks
from spamnb.mail.verdicts import BOGOFILTER_HEADER
from spamnb.private import open_private
from spamnb.sources.folders import STDIN, Skipped

_UNSCORED = unsure("not scored")
# A message's file, its first part, and the rest of it.
Streamed = tuple[str, bytes, Iterator[bytes]]


class Switches(NamedTuple):
    paths: tuple[str, ...]
    paths_given: bool
    paths_on_stdin: bool
    input_file: str | None
    output_file: str | None
    mbox: bool
    passthrough: bool
    update: bool
    terse: bool
    fixed: int
    verbose: int
    syslog: bool

    @property
    def lists_paths(self) -> bool:
        return self.paths_given or self.paths_on_stdin

    def path_groups(self) -> Iterator[list[str]]:
        """The paths to read, in groups.

        Those on stdin come singly: Claws Mail waits for each answer.
        """
        if self.paths_on_stdin:
            lines = (os.fsdecode(line.rstrip(b"\r\n")) for line in sys.stdin.buffer)
            return ([line] for line in lines if line)
        return iter([list(self.paths) if self.paths_given else [self.input_file or STDIN]])


def register(spamnb: Filter, switches: Switches, learn: str | None, forget: str | None) -> None:
    paths = [path for group in switches.path_groups() for path in group]
    if not paths:
        return
    # Learning under one label already takes a message out of the other.
    if learn == "spam":
        summary = spamnb.train(spam=paths, force=True)
    elif learn == "ham":
        summary = spamnb.train(ham=paths, force=True)
    else:
        summary = spamnb.forget_paths(paths, forget)
    count = summary.new + summary.known + summary.relabelled + summary.forgotten
    report = f"{count} message{'' if count == 1 else 's'}"
    if switches.verbose:
        log.to_stderr(f"# {report}")
    if switches.syslog:
        log.to_syslog(f"register-{learn}, {report}" if learn else f"unregister-{forget}, {report}")
    if summary.errors:
        raise _failure(summary.errors[0])


def score(spamnb: Filter, switches: Switches, learn: str | None, forget: str | None) -> Verdict:
    """Score every message, and return the last verdict."""

    def judge(message: bytes) -> Result:
        if learn:
            spamnb.learn(message, learn)
        elif forget:
            spamnb.forget(message, forget)
        result = spamnb.classify(message)
        if switches.update and result.verdict != "unsure" and not result.is_override:
            spamnb.learn(message, result.verdict, automatic=True)
        if switches.passthrough and not (learn or forget):
            spamnb.recorder(message, result)()
        return result

    if not switches.lists_paths or switches.mbox or switches.passthrough or switches.update:
        return _each_message(switches, judge)
    # Files that are only scored can be read in bulk.
    verdict: Verdict = "unsure"
    for paths in switches.path_groups():
        for result in spamnb.classify_paths(paths, one_per_file=True):
            if not isinstance(result, Skipped):
                verdict = _report(switches, result, sys.stdout.buffer)
            elif result.is_error:
                raise _failure(result)
    return verdict


def pass_unscored(switches: Switches) -> None:
    """With -p, pass the mail on whatever has gone wrong, since some callers ignore the status."""
    if switches.passthrough and (switches.input_file or switches.paths_given or not os.isatty(0)):
        _each_message(switches, lambda _: _UNSCORED)


def _each_message(switches: Switches, judge: Callable[[bytes], Result]) -> Verdict:
    verdict: Verdict = "unsure"
    failure = None
    with ExitStack() as stack:
        out = sys.stdout.buffer
        if switches.passthrough and switches.output_file:
            out = stack.enter_context(open_private(switches.output_file)).buffer
        for paths in switches.path_groups():
            for path, head, rest in _messages(paths, switches.mbox):
                try:
                    result = judge(head)
                except Exception as error:
                    if not switches.passthrough:
                        raise
                    result, failure = _UNSCORED, error
                if switches.passthrough:
                    out.writelines(stamp(head, [(BOGOFILTER_HEADER, _bogosity(result))], rest))
                verdict = _report(switches, result._replace(source=path), out)
                for _ in rest:  # or the sender would be cut off, or an mbox lose its place
                    pass
    if failure:
        raise failure
    return verdict


def _bogosity(result: Result) -> str:
    spamicity = f"spamicity={result.probability:.6f}"
    return f"{result.verdict.title()}, tests=bogofilter, {spamicity}, version={__version__}"


def _report(switches: Switches, result: Result, out: IO[bytes]) -> Verdict:
    letter, probability = result.verdict[0].upper(), result.probability
    name = f"{result.source} " if switches.lists_paths else ""
    line = ""
    if switches.fixed == 1:
        line = f"{name}{letter} {probability:.6g}"
    elif switches.fixed:
        line = f"{name}{probability:.16f}"
    elif switches.terse:
        line = f"{letter} {probability:.6f}"
    elif switches.verbose:
        line = f"{name}{BOGOFILTER_HEADER}: {_bogosity(result)}"
    if line and not switches.passthrough:
        out.write(os.fsencode(line) + b"\n")
    out.flush()
    if switches.syslog:
        log.to_syslog(f"{BOGOFILTER_HEADER}: {_bogosity(result)}")
    return result.verdict


def _messages(paths: list[str], is_mbox: bool) -> Iterator[Streamed]:
    for path in _files(paths):
        with ExitStack() as stack:
            read = read_stdin if path == STDIN else stack.enter_context(open(path, "rb")).read
            for each in _split(read) if is_mbox else [read]:
                head = read_message(each)
                yield path, head, remaining_chunks(each, head)


def _files(paths: list[str]) -> Iterable[str]:
    if not any(map(os.path.isdir, paths)):
        return paths
    from spamnb.sources.pipeline import sources_under

    return (found.path for found in sources_under(paths) if not isinstance(found, Skipped))


def _split(read: Read) -> Iterator[Read]:
    """A reader for each message of an mbox. Between them they give back every byte."""
    from tempfile import TemporaryFile

    from spamnb.sources.mbox import read_mbox

    with TemporaryFile() as spool:
        spool.writelines(iter(partial(read, CHUNK_BYTES), b""))
        size = spool.tell()
        spool.seek(0)
        starts = [message.start for message in read_mbox(spool.read)]
        spool.seek(0)

        def read_until(end: int, wanted: int) -> bytes:
            return spool.read(min(wanted, end - spool.tell()))

        for end in [*starts[1:], size]:
            yield partial(read_until, end)


def _failure(skipped: Skipped) -> MailboxError:
    return MailboxError(f"{skipped.source}: {skipped.reason}")
