import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from crash import UPKEEP, kill_and_resume, kill_upkeep, make_folders
from fuzz import TARGETS, run_case
from helpers import BOGOFILTER, HAM, OWNER, READER, SPAM, SPAMNB, capped, counts, run, sql, write
from synthetic import message, messages

from spamnb.sources.pipeline import map_mail
from spamnb.sources.reader import Mail


@pytest.mark.parametrize("verb", ["train", "retrain"])
def test_killed_runs_resume(tmp_path, verb):
    count = 2200  # of each class, so that a run commits more than once
    assert min(kill_and_resume(tmp_path, verb, kills=4, count=count)) < 2 * count


@pytest.mark.parametrize("job", UPKEEP)
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_killed_upkeep_loses_and_leaves_nothing(tmp_path, job, how):
    assert not all(kill_upkeep(tmp_path, job, kills=2, count=150, how=how))


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_an_import_killed_midway_leaves_no_copy(trained, db, how):
    lines = run("export").stdout.splitlines(keepends=True)[:2]
    lines += [b"spam %032x 0 folder 0 0 %b\n" % (n, b"word " * 30) for n in range(20_000)]
    before = set(os.listdir(db.parent))
    with subprocess.Popen([SPAMNB, "import", "--replace"], stdin=-1, stderr=-1) as process:
        process.stdin.write(b"".join(lines)), process.stdin.flush()
        process.send_signal(how), process.wait()
    assert set(os.listdir(db.parent)) == before and counts(trained) == (60, 60)


@pytest.mark.parametrize("megabytes", [25, 40, 55, 70, 90])
def test_running_out_of_memory_exits_3(trained, tmp_path, megabytes):
    folders = make_folders(tmp_path, 1500)
    done = run("train", "-q", *folders, preexec_fn=capped(megabytes), status=None)
    assert (done.returncode, done.stderr.count(b"\n")) in ((0, 0), (3, 1)), done.stderr
    assert trained.check() == []


def fails_on_one(mails):
    for mail in mails:
        if b"raises" in mail.data:
            raise MemoryError
        if b"crashes" in mail.data:
            os.kill(os.getpid(), signal.SIGKILL)
    return [len(mail.data) for mail in mails]


@pytest.mark.parametrize(("fault", "count"), [("raises", 9), ("raises", 900), ("crashes", 900)])
def test_one_message_never_stops_the_rest(monkeypatch, fault, count):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    mails = [Mail(f"m{n}", b"x" * n if n != 5 else fault.encode(), 0, None) for n in range(count)]
    got = dict(map_mail(enumerate(mails), fails_on_one))
    assert (failed := got.pop(5)).source == "m5" and failed.is_error
    assert got == {n: n for n in range(count) if n != 5}


@pytest.mark.parametrize(
    "arguments",
    [
        "train --db a --db b --spam -",
        "--db a --db b stats",
        "--user a stats --user b",
        "prune --days=1 --days 2",
    ],
)
def test_no_repeated_option_drops_a_value(db, arguments):
    assert b"only one value" in run(*arguments.split(), input=SPAM, status=3).stderr


def test_a_repeated_option_never_stops_delivery(trained, db):
    assert run("filter", "--db", db, "--db", db, input=SPAM).stdout.startswith(b"X-Spamnb: Spam")
    assert run("filter", "--db", db, "--db", "b", input=SPAM).stdout.endswith(SPAM)
    assert run("-p", "-da", "-db", program=BOGOFILTER, input=SPAM, status=3).stdout.endswith(SPAM)


def test_many_learners_beside_a_bulk_train(trained, tmp_path):
    with subprocess.Popen([SPAMNB, "train", "-q", *make_folders(tmp_path, 6000)]) as bulk:
        with ThreadPoolExecutor(20) as pool:
            mails = messages("spam", 16, start=7000)
            learners = [pool.submit(run, "train", "--spam", "-", input=mail) for mail in mails]
            backup = pool.submit(run, "backup", tmp_path / "backup")
            deliveries = [pool.submit(run, "filter", input=HAM) for _ in range(12)]
        assert all(b"1 new" in learner.result().stdout for learner in learners)
        assert all(each.result().stdout.startswith(b"X-Spamnb: Ham") for each in deliveries)
    assert bulk.returncode == 0 == backup.result().returncode
    assert counts(trained) == (6016, 6000) and trained.check() == []
    run("check", "--db", tmp_path / "backup")


def test_many_learners_create_one_store(spamnb):
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda mail: run("train", "--ham", "-", input=mail), messages("ham", 16)))
    assert counts(spamnb) == (0, 16) and spamnb.check() == []


def test_delivery_does_not_wait_for_a_writer(trained, db):
    writer = sqlite3.connect(db)
    writer.executescript("BEGIN EXCLUSIVE; DELETE FROM words")
    assert run("filter", input=SPAM).stdout.startswith(b"X-Spamnb: Spam")
    writer.close()


def test_a_file_size_limit(trained, db, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    folders = make_folders(tmp_path, 1500)
    errors = run("train", *folders, preexec_fn=limit, status=3).stderr
    assert errors.count(b"\n") == 1 and b"file size limit" in errors
    assert counts(trained) == (60, 60) and trained.check() == []
    run("train", *folders)
    assert counts(trained) == (1500, 1500)


def test_a_full_disk(trained, db, tmp_path):
    disk, folders = tmp_path / "disk", " ".join(make_folders(tmp_path, 1500))
    disk.mkdir()
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = f"mount -t tmpfs -o size=600k none {disk}"
    if not shutil.which("unshare") or subprocess.run([*private, mount]).returncode:
        pytest.skip("needs a mount namespace")
    script = f"""{mount}; cp {db} {disk}/db; export SPAMNB_DB={disk}/db
        {SPAMNB} train {folders}; echo $?; {SPAMNB} check; {SPAMNB} stats --json"""
    done = run(*private[1:], script, program="unshare")
    assert b"disk is full" in done.stderr and done.stderr.count(b"\n") == 1
    assert done.stdout.startswith(b"3\nok\n") and b'"spam": 60' in done.stdout


@pytest.mark.parametrize("size", [0, 1, 50, 5000, 30_000])
def test_a_truncated_store_is_never_reset(trained, db, size):
    os.truncate(db, size)
    for command in (["train", "--spam", "-"], ["classify"], ["check"], ["check", "--repair"]):
        assert str(db).encode() in run(*command, input=SPAM, status=3).stderr
    assert db.stat().st_size == size


def test_an_empty_file_can_become_a_store(db):
    write(db, b"")
    run("train", "--spam", "-", input=SPAM)
    assert db.stat().st_mode & 0o777 == 0o600 and sql(db, "SELECT spam FROM totals") == [(1,)]


def test_root_trains_while_another_user_only_reads(public, public_spamnb, trained_original):
    db = write(public / "spamnb.db", trained_original.read_bytes())
    os.chown(db, OWNER, READER), db.chmod(0o640), os.chown(public, OWNER, READER)

    def as_user(user, *arguments, **options):
        ids = {"user": user, "group": READER, "extra_groups": []}
        return run("--db", db, *arguments, program=public_spamnb, **ids, **options)

    with ThreadPoolExecutor() as pool:
        for seed in range(100, 106):
            reading = pool.submit(as_user, READER, "classify", input=SPAM)
            run("--db", db, "train", "--spam", "-", input=message("spam", seed))
            reading.result(), as_user(READER, "classify", input=HAM, status=1)
    run("--db", db, "retrain", "--rebuild", *make_folders(public / "mail", 70))
    run("--db", db, "prune", "--keep", "65", "--floor", "0")
    unclosed = f"import spamnb; f = spamnb.Filter('{db}'); f.learn(b'never closed', 'ham')"
    run("-c", unclosed, program=sys.executable)
    as_user(READER, "classify", input=SPAM)
    sql(db, "SELECT * FROM totals")  # as the sqlite3 shell does, this takes the side files away
    assert not os.path.exists(f"{db}-shm")
    as_user(READER, "classify", input=SPAM)
    as_user(READER, "train", "--spam", "-", input=SPAM, status=3)
    as_user(OWNER, "train", "--spam", "-", input=SPAM)
    as_user(READER, "classify", input=SPAM)
    owners = {(s.st_uid, s.st_gid, s.st_mode & 0o777) for s in map(os.stat, public.glob("*.db*"))}
    assert owners == {(OWNER, READER, 0o640)}
    run("--db", db, "check")


@pytest.mark.parametrize("target", TARGETS)
def test_fuzzing(tmp_path, target):
    html = b"Content-Type: text/html\n" + SPAM + b'<p style="color:white">a &amp; <a href=b>c</a>'
    for seed in range(40 if target in ("importer", "spamd") else 1000):
        run_case(target, seed, [SPAM, html, HAM.replace(b"\n", b"\r\n")], tmp_path)
