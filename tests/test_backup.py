"""Backups and restores, of sound and damaged stores, beside other work."""

import os
import resource
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest
from helpers import HAM, OWNER, READER, SPAM, counts, run, sql, write
from synthetic import message
from test_server import ask, wire

from spamnb import Filter


def overwrite_page(db, name):
    ((page,),) = sql(db, f"SELECT rootpage FROM sqlite_schema WHERE name = '{name}'")
    with open(db, "r+b") as file:
        file.seek((page - 1) * 4096), file.write(b"\xff" * 4096)


DAMAGE = {
    "none": lambda db: None,
    "words": lambda db: overwrite_page(db, "words"),
    "an index": lambda db: overwrite_page(db, "sqlite_autoindex_words_1"),
    "counts": lambda db: sql(db, "UPDATE words SET spam = spam + 1"),
    "a table": lambda db: sql(db, "DROP TABLE count_sizes"),
    "cut": lambda db: os.truncate(db, 20_000),
    "emptied": lambda db: os.truncate(db, 0),
    "overwritten": lambda db: db.write_bytes(b"garbage!" * 2000),
    "deleted": os.unlink,
}


@pytest.fixture
def backup(trained, tmp_path):
    run("backup", tmp_path / "backup")
    return tmp_path / "backup"


@pytest.mark.parametrize("kind", list(DAMAGE)[1:])
def test_damage_never_reaches_the_backup(backup, db, tmp_path, kind):
    good = backup.read_bytes()
    DAMAGE[kind](db)
    run("backup", backup, status=3)
    assert backup.read_bytes() == good and not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("kind", list(DAMAGE)[1:])
def test_a_damaged_backup_is_not_restored(backup, trained, kind):
    trained.learn(SPAM, "spam")
    DAMAGE[kind](backup)
    run("restore", backup, status=3)
    assert counts(trained) == (61, 60)


@pytest.mark.parametrize("kind", DAMAGE)
def test_restore_under_a_learning_server(backup, db, serve, kind):
    db.chmod(0o640)
    address, stop = serve("--allow-learning").socket, threading.Event()

    def lesson(seed):
        # From another domain: a lesson from SPAM's own sender would settle its verdict.
        return message("ham", seed).replace(b"@example.org", b"@example.com")

    def teach(seed):
        return ask(address, wire("TELL", lesson(seed), "Set: local", "Message-class: ham"))

    def keep_teaching():
        for seed in range(1000, 3000):
            if stop.is_set():
                break
            assert teach(seed).startswith(b"SPAMD/1.1 ")
            assert ask(address, wire("PROCESS", SPAM)).endswith(SPAM)

    ask(address, wire("CHECK", SPAM))
    DAMAGE[kind](db)
    with ThreadPoolExecutor() as pool:
        teaching = pool.submit(keep_teaching)
        try:
            run("restore", backup)
        finally:
            stop.set()
        teaching.result()
    assert b"DidSet" in teach(5000) and b"True" in ask(address, wire("CHECK", SPAM))
    with Filter() as spamnb:
        assert spamnb.check() == [] and spamnb.forget(lesson(5000))
        assert counts(spamnb)[0] == 60
    assert kind == "deleted" or db.stat().st_mode & 0o777 == 0o640


def test_restore_keeps_a_file_that_it_cannot_read_and_refuses_other_databases(backup, tmp_path):
    letter = write(tmp_path / "letter", b"Dear all, " * 99)
    run("restore", backup, "--db", letter)
    assert (tmp_path / "letter.damaged").read_bytes() == b"Dear all, " * 99
    sql(tmp_path / "other", "CREATE TABLE other (a)")
    run("restore", backup, "--db", tmp_path / "other", status=3)
    assert sql(tmp_path / "other", "SELECT * FROM other") == []


@pytest.mark.parametrize(("kind", "can_export"), [("an index", True), ("words", False)])
def test_the_error_says_if_export_can_save_the_messages(backup, db, tmp_path, kind, can_export):
    DAMAGE[kind](db)
    for command in (["check"], ["backup", backup], ["classify"], ["train", "--spam", "-"]):
        assert (b"spamnb export" in run(*command, input=SPAM, status=3).stderr) == can_export
    if can_export:
        run("import", "--db", tmp_path / "new", input=run("export").stdout)
        assert counts(Filter(tmp_path / "new")) == (60, 60)


def test_personal_stores_are_looked_after_too(trained, db, tmp_path):
    backup = tmp_path / "backup"
    for user in ("a", "b"):
        with trained.for_user(user) as theirs:
            theirs.learn(SPAM, "spam"), theirs.learn(HAM, "spam")
    run("backup", backup)
    run("train", "--user", "b", "--ham", "-", input=message("ham", 1))
    DAMAGE["words"](db.parent / "users" / "a.db")
    run("check", "--user", "b")
    for command in (["check"], ["backup", backup]):
        errors = run(*command, status=3).stderr
        assert b"users/a.db" in errors and b"b.db" not in errors
    run("restore", backup, "--user", "a"), run("check")
    subprocess.run(["rm", "-r", db.parent], check=True)
    run("restore", backup)
    assert [counts(Filter(user=user)) for user in (None, "a", "b")] == [(60, 60), (2, 0), (2, 1)]
    assert run("prune", "--keep", "1", "--floor", "0").stdout == b"pruned 61 spam, 59 ham\n"


def test_what_root_restores_belongs_to_the_folders_owner(backup, public, public_spamnb):
    run("train", "--user", "a", "--spam", "-", input=SPAM), run("backup", backup)
    os.chown(public, OWNER, READER)
    run("restore", backup, "--db", public / "db")
    for user in ([], ["--user", "a"]):
        arguments = ["train", "--db", public / "db", *user, "--ham", "-"]
        run(*arguments, program=public_spamnb, user=OWNER, input=HAM)


@pytest.mark.parametrize("suffix", ["-wal", "-lock", "-history", "-history-wal"])
def test_a_side_file_is_no_place_for_a_backup(trained, db, suffix):
    assert b"in use" in run("backup", f"{db}{suffix}", status=3).stderr


def test_one_persons_backup_leaves_the_sites(trained, tmp_path):
    with trained.for_user("al") as al:
        al.learn(SPAM, "spam")
        trained.backup(tmp_path / "copy")
        al.learn(HAM, "ham")
        al.backup(tmp_path / "copy")
    assert counts(Filter(tmp_path / "copy")) == (60, 60)
    assert counts(Filter(tmp_path / "copy.users" / "al.db")) == (1, 1)


def test_a_persons_backup_and_the_shared_one_never_take_each_others_place(backup, trained):
    (al := trained.for_user("al")).learn(SPAM, "spam")
    assert b"no backup of this person" in run("restore", backup, "--user", "al", status=3).stderr
    run("backup", backup, "--user", "al")
    part = f"{backup}.users/al.db"
    for command, others in product(("backup", "restore"), ([], ["--user", "bo"])):
        assert b"--user al" in run(command, part, *others, status=3).stderr
    run("backup", f"{trained.settings.users}/bo.db", status=3)
    al.learn(HAM, "ham"), run("restore", backup, "--user", "al")
    assert (counts(al), counts(Filter(backup)), counts(trained)) == ((1, 0), (60, 60), (60, 60))


@pytest.mark.parametrize("command", ["backup", "restore"])
@pytest.mark.parametrize("folder", [None, "people"])
def test_a_persons_store_given_by_its_path_is_not_the_shared_one(
    trained, tmp_path, command, folder
):
    config = write(tmp_path / "config", f'users = "{folder}"'.encode() if folder else b"")
    (al := Filter(config=config, user="al")).learn(SPAM, "spam")
    run("backup", tmp_path / "copy", "--config", config)
    options = ("--db", al.settings.store, "--config", config)
    assert b"--user al" in run(command, tmp_path / "copy", *options, status=3).stderr
    assert (counts(al), counts(Filter(tmp_path / "copy"))) == ((1, 0), (60, 60))
    run("backup", tmp_path / "alone", *options)


def test_the_shared_store_may_lie_among_the_personal_ones(tmp_path):
    with Filter(tmp_path / "users" / "site.db", users=tmp_path / "users") as site:
        site.learn(SPAM, "spam"), site.for_user("al").learn(HAM, "ham")
        site.backup(tmp_path / "copy"), site.backup(tmp_path / "copy")
        site.restore(tmp_path / "copy")


def test_running_out_of_room_blames_what_is_being_written(backup, db, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    for command, written in (
        (["backup", tmp_path / "new"], tmp_path / "new"),
        (["restore", backup], db),
    ):
        errors = run(*command, preexec_fn=limit, status=3).stderr
        assert errors.startswith(b"spamnb: %b: " % bytes(written)), errors


def test_going_back_from_a_newer_release(backup, db):
    sql(db, "PRAGMA user_version = 99")
    assert b"newer spamnb" in run("restore", backup, status=3).stderr
    db.parent.rename(db.parent.with_suffix(".newer"))
    run("restore", backup)
    assert counts(Filter()) == (60, 60)
