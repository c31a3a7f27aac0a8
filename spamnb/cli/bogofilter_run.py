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


class Job(NamedTuple):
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

    def path_groups(self) -> Iterator[list[str]]:
        """Paths on stdin come one at a time: Claws Mail waits for each answer."""
        if self.paths_on_stdin:
            lines = (os.fsdecode(line.rstrip(b"\r\n")) for line in sys.stdin.buffer)
            return ([line] for line in lines if line)
        return iter([list(self.paths) if self.paths_given else [self.input_file or STDIN]])


def register(spamnb: Filter, job: Job, learn: str | None, forget: str | None) -> None:
    paths = [path for group in job.path_groups() for path in group]
    if not paths:
        return
    # Learning under one label already takes a message out of the other.
    if learn:
        summary = spamnb.train(*((paths, ()) if learn == "spam" else ((), paths)), force=True)
    else:
        summary = spamnb.forget_paths(paths, forget)
    count = summary.new + summary.known + summary.relabelled + summary.forgotten
    report = f"{count} message{'s' * (count != 1)}"
    if job.verbose:
        log.to_stderr(f"# {report}")
    if job.syslog:
        log.to_syslog(f"register-{learn}, {report}" if learn else f"unregister-{forget}, {report}")
    if summary.errors:
        raise _failure(summary.errors[0])


def score(spamnb: Filter, job: Job, learn: str | None, forget: str | None) -> Verdict:
    """Score every message, and return the last verdict."""

    def judge(message: bytes) -> Result:
        if learn:
            spamnb.learn(message, learn)
        elif forget:
            spamnb.forget(message, forget)
        result = spamnb.classify(message)
        if job.update and result.verdict != "unsure" and not result.is_override:
            spamnb.learn(message, result.verdict, automatic=True)
        if job.passthrough and not (learn or forget):
            spamnb.recorder(message, result)()
        return result

    if not (job.paths_given or job.paths_on_stdin) or job.mbox or job.passthrough or job.update:
        return _each_message(job, judge)
    verdict: Verdict = "unsure"
    for paths in job.path_groups():
        for result in spamnb.classify_paths(paths, one_per_file=True):
            if not isinstance(result, Skipped):
                verdict = _report(job, result, sys.stdout.buffer)
            elif result.is_error:
                raise _failure(result)
    return verdict


def pass_unscored(job: Job) -> None:
    """With -p the mail comes out whatever has gone wrong, since some callers ignore the status."""
    if job.passthrough and (job.input_file or job.paths_given or not os.isatty(0)):
        _each_message(job, lambda _: _UNSCORED)


def _each_message(job: Job, judge: Callable[[bytes], Result]) -> Verdict:
    verdict: Verdict = "unsure"
    failure = None
    with ExitStack() as stack:
        out = sys.stdout.buffer
        if job.passthrough and job.output_file:
            out = stack.enter_context(open_private(job.output_file)).buffer
        for paths in job.path_groups():
            for path, head, rest in _messages(paths, job.mbox):
                try:
                    result = judge(head)
                except Exception as error:
                    if not job.passthrough:
                        raise
                    result, failure = _UNSCORED, error
                if job.passthrough:
                    out.writelines(stamp(head, [(BOGOFILTER_HEADER, _bogosity(result))], rest))
                verdict = _report(job, result._replace(source=path), out)
                for _ in rest:
                    pass
    if failure:
        raise failure
    return verdict


def _bogosity(result: Result) -> str:
    spamicity = f"spamicity={result.probability:.6f}"
    return f"{result.verdict.title()}, tests=bogofilter, {spamicity}, version={__version__}"


def _report(job: Job, result: Result, out: IO[bytes]) -> Verdict:
    letter, probability = result.verdict[0].upper(), result.probability
    name = f"{result.source} " if job.paths_given or job.paths_on_stdin else ""
    line = ""
    if job.fixed:
        line = (
            f"{name}{letter} {probability:.6g}" if job.fixed == 1 else f"{name}{probability:.16f}"
        )
    elif job.terse:
        line = f"{letter} {probability:.6f}"
    elif job.verbose:
        line = f"{name}{BOGOFILTER_HEADER}: {_bogosity(result)}"
    if line and not job.passthrough:
        out.write(os.fsencode(line) + b"\n")
    out.flush()
    if job.syslog:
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
        for end in [*starts[1:], size]:
            yield partial(lambda end, wanted: spool.read(min(wanted, end - spool.tell())), end)


def _failure(skipped: Skipped) -> MailboxError:
    return MailboxError(f"{skipped.source}: {skipped.reason}")
