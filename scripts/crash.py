"""Kill commands at random points. Nothing may be lost, and the next run must finish the job."""

import io
import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from common import SPAMNB, mbox_entry
from synthetic import messages

from spamnb import Filter

# Each leaves the store as it was or as it should be, except prune, which works in batches.
UPKEEP = ("backup", "restore", "prune", "import", "rebuild")


def make_folders(folder: Path, count: int) -> list[str]:
    """Spam in a Maildir and ham in an mbox. Returns the options that name them."""
    (folder / "spam" / "cur").mkdir(parents=True)
    for number, message in enumerate(messages("spam", count)):
        (folder / "spam" / "cur" / f"{number}:2,S").write_bytes(message)
    (folder / "ham").write_bytes(b"".join(map(mbox_entry, messages("ham", count))))
    return ["--spam", str(folder / "spam"), "--ham", str(folder / "ham")]


def model(db: Path) -> dict[str, list[str]]:
    """Each message's label, weight and words, by digest."""
    with Filter(db) as spamnb:
        assert spamnb.check() == []
        spamnb.export(text := io.StringIO())
    lines = [line.split() for line in text.getvalue().splitlines()]
    return {line[1]: [line[0], line[2], *line[6:]] for line in lines if line[0] in ("spam", "ham")}


def kill_and_resume(folder: Path, verb: str, kills: int, count: int) -> list[int]:
    """How many messages each killed run had learnt."""
    command = [SPAMNB, verb, *make_folders(folder, count), "--db"]
    started = time.monotonic()
    subprocess.run([*command, folder / "whole.db"], check=True, stdout=subprocess.DEVNULL)
    duration, whole = time.monotonic() - started, model(folder / "whole.db")
    chance, learnt = random.Random(verb), []
    for number in range(kills):
        db = folder / f"{number}.db"
        with subprocess.Popen([*command, db], stdout=subprocess.DEVNULL) as process:
            time.sleep(duration * (number + chance.random()) / kills)
            process.kill()
        partial = model(db) if db.exists() else {}
        assert all(line[2:] == whole[digest][2:] for digest, line in partial.items())
        subprocess.run([*command, db], check=True, stdout=subprocess.DEVNULL)
        assert model(db) == whole
        learnt.append(len(partial))
    return learnt


def kill_upkeep(folder: Path, job: str, kills: int, count: int, how: int) -> list[bool]:
    """Whether each killed run had taken effect."""
    folders, work = make_folders(folder, count), folder / "work"
    db, backup = work / "db", work / "backup"
    with Filter(folder / "start" / "db", config=os.devnull) as spamnb:
        spamnb.train(folder / "spam", folder / "ham")
        spamnb.backup(folder / "start" / "backup")
        with open(folder / "export", "w", encoding="utf-8") as export:
            spamnb.export(export)
        spamnb.forget(messages("spam", 1)[0])
        spamnb.learn(b"learnt after the backup", "ham")
    arguments = {
        "prune": ["prune", "--keep", str(count // 2), "--floor", "0"],
        "import": ["import", "--replace"],
        "rebuild": ["retrain", "--rebuild", *folders],
    }.get(job, [job, str(backup)])

    def attempt(seconds: float | None, afresh: bool = True) -> list[dict[str, list[str]]]:
        if afresh:
            shutil.rmtree(work, ignore_errors=True)
            shutil.copytree(folder / "start", work)
        command = [SPAMNB, "--db", str(db), *arguments]
        with open(folder / "export", "rb") as export, open(os.devnull, "wb") as sink:
            with subprocess.Popen(command, stdin=export, stdout=sink, stderr=sink) as process:
                if seconds is not None:
                    time.sleep(seconds)
                    process.send_signal(how)
        assert seconds is not None or process.returncode == 0
        # Only a backup needs a named draft. If a kill leaves that, the next backup removes it.
        drafts = [file for file in work.glob(".*") if file.stat().st_size]
        assert not drafts or (job == "backup" and how == signal.SIGKILL and seconds is not None)
        return [model(db), model(backup)]

    started = time.monotonic()
    after = attempt(None)
    duration = time.monotonic() - started
    before = [model(folder / "start" / name) for name in ("db", "backup")]
    chance, took_effect = random.Random(job), []
    for number in range(kills):
        state = attempt(0.7 * duration * (number + chance.random()) / kills)
        if job == "prune":
            assert after[0].keys() <= state[0].keys() <= before[0].keys()
        else:
            assert state in (before, after)
        took_effect.append(state == after)
        assert [each.keys() for each in attempt(None, afresh=False)] == [a.keys() for a in after]
    return took_effect


@click.command()
@click.option("--kills", default=50, show_default=True, help="For each command.")
@click.option("--messages", "count", default=2500, show_default=True, help="Of each class.")
def main(kills: int, count: int) -> None:
    for verb in ("train", "retrain"):
        with TemporaryDirectory() as folder:
            learnt = kill_and_resume(Path(folder), verb, kills, count)
        midway = sum(0 < each < 2 * count for each in learnt)
        click.echo(
            f"{verb}: {len(learnt)} kills, {midway} with part of the mail learnt, all resumed"
        )
    for job in UPKEEP:
        with TemporaryDirectory() as folder:
            took_effect = kill_upkeep(Path(folder), job, kills, count, signal.SIGKILL)
        click.echo(f"{job}: {kills} kills, {sum(took_effect)} after it took effect, nothing lost")


if __name__ == "__main__":
    main()
