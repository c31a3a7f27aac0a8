"""Kill `train` and `retrain` at random points, and check that the next run finishes the job."""

import io
import random
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from common import SPAMNB, mbox_entry
from synthetic import messages

from spamnb import Filter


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


@click.command()
@click.option("--kills", default=100, show_default=True, help="Half each for train and retrain.")
@click.option("--messages", "count", default=2500, show_default=True, help="Of each class.")
def main(kills: int, count: int) -> None:
    for verb in ("train", "retrain"):
        with TemporaryDirectory() as folder:
            learnt = kill_and_resume(Path(folder), verb, kills // 2, count)
        midway = sum(0 < each < 2 * count for each in learnt)
        click.echo(
            f"{verb}: {len(learnt)} kills, {midway} with part of the mail learnt, all resumed"
        )


if __name__ == "__main__":
    main()
