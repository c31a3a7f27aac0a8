import io
import os
import random
import sqlite3
from contextlib import closing

import pytest
from helpers import HAM, SPAM, counts, json_lines, maildir, run, sql, write
from synthetic import message, messages

from spamnb import Filter
from spamnb.store import schema
from spamnb.store.bulk import messages_in
from spamnb.store.packing import SKIP, pack, unpack


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE words SET spam = spam + 1 WHERE id = 5",
        "UPDATE words SET weight = 99",
        "INSERT INTO words VALUES (999999, 'stray', 1, 0, 0)",
        "UPDATE totals SET ham = 1",
        "DELETE FROM totals",
        "DELETE FROM count_sizes WHERE count = 1",
    ],
)
def test_check_finds_and_repairs(trained, db, damage):
    before = trained.classify(SPAM)
    sql(db, damage)
    assert b"--repair" in run("check", status=3).stderr
    run("check", "--repair"), run("check")
    assert trained.classify(SPAM) == before


@pytest.mark.parametrize("table", ["words", "messages"])
def test_repair_after_lost_rows(trained, db, table):
    sql(db, f"DELETE FROM {table} WHERE rowid % 9 = 0")
    assert trained.check() and trained.check(repair=True) == []
    assert trained.classify(SPAM).probability > 0.95


def test_check_max_age(trained, db):
    sql(db, "UPDATE totals SET trained_at = trained_at - 2 * 86400")
    run("check", "--max-age", "3")
    assert b"stalled" in run("check", "--max-age", "36h", status=3).stderr


def test_backup_is_one_whole_file(trained, db, tmp_path):
    for _ in range(2):
        run(
            "backup",
            tmp_path / "out" if (tmp_path / "out").exists() else write(tmp_path / "out", b""),
        )
    assert Filter(tmp_path / "out").classify(SPAM) == trained.classify(SPAM)
    assert [path.name for path in tmp_path.glob("*out*")] == ["out"]
    for precious in (db, write(tmp_path / "letter", b"Dear all")):
        before = precious.read_bytes()
        run("backup", precious, status=3)
        assert precious.read_bytes() == before


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_export_and_import_keep_every_score(trained, tmp_path, ending):
    trained.learn("Subject: 免费 caf\udce9\n\nx", "spam"), trained.learn(b"...", "ham")
    for mail in messages("spam", 40, start=100):
        trained.learn(mail, "spam")
    trained.forget(message("ham", 0))
    text, other = run("export").stdout, ("--db", tmp_path / "other")
    run("import", *other, input=text.replace(b"\n", ending))
    assert run("export", *other).stdout == text
    for scoring in ("weighted", "textbook"):
        ours, theirs = Filter(scoring=scoring), Filter(other[1], scoring=scoring)
        assert all(ours.classify(mail) == theirs.classify(mail) for mail in (SPAM, HAM))
    run("check", *other)


@pytest.mark.parametrize("command", [("allow", "example.org"), ("train", "--sent", "-")])
def test_import_keeps_a_store_that_knows_only_people(db, command):
    run(*command, input=HAM)
    before = run("export").stdout
    assert b"--replace" in run("import", input=b"spamnb-export 3\nend 0\n", status=3).stderr
    assert run("export").stdout == before


def test_import_replaces_only_on_request_and_only_whole(trained):
    text = run("export").stdout
    trained.learn(SPAM, "spam")
    assert b"--replace" in run("import", input=text, status=3).stderr
    lines = [line for line in text.splitlines(keepends=True) if not line.startswith(b"sender ")]
    for bad in (text[:9000], b"".join(lines[:5] + lines[6:]), b"".join(lines[:5] + lines[4:]), b""):
        run("import", "--replace", input=bad, status=3)
    assert counts(trained) == (61, 60)
    run("import", "--replace", input=text)
    assert counts(trained) == (60, 60)


def test_prune(spamnb, db, tmp_path):
    box = maildir(tmp_path / "box")
    for age in range(1, 301):
        write(box / "cur" / f"{age}", message("spam", age, f"secret{age}x"), age_days=age)
    spamnb.train(spam=box, ham=maildir(tmp_path / "ham", messages("ham", 30), age_days=999))
    spamnb.close()
    size = db.stat().st_size
    assert run("prune", "--days", "9", "--dry-run").stdout == b"would prune 100 spam, 0 ham\n"
    assert counts(spamnb) == (300, 30)
    assert spamnb.prune(keep=150, floor=20) == {"spam": 150, "ham": 0}
    assert run("prune", "--days", "50.5", "--floor", "20").stdout == b"pruned 100 spam, 10 ham\n"
    data = b"".join(file.read_bytes() for file in db.parent.iterdir())
    assert b"secret50x" in data and not any(b"secret%dx" % n in data for n in range(51, 301))
    assert db.stat().st_size < size * 0.8 and spamnb.check() == []


def test_forgotten_words_are_gone_from_the_file(spamnb, db, tmp_path):
    mails = [message("spam", n, f"secret{n * 7919 % 3001}x") for n in range(3000)]
    spamnb.train(spam=maildir(tmp_path / "all", mails))
    spamnb.close()
    run("forget", maildir(tmp_path / "some", mails[::3]))
    data = b"".join(file.read_bytes() for file in db.parent.iterdir())
    assert [n for n in range(0, 3000, 3) if b"secret%dx" % (n * 7919 % 3001) in data] == []


def test_stats(trained, db):
    (stats,) = json_lines("stats")
    assert (stats["spam"], stats["ham"], stats["spam_share"]) == (60, 60, 0.5)
    assert stats["words"] == sql(db, "SELECT count(*) FROM words")[0][0]
    assert stats["bytes"] == db.stat().st_size and stats["last_training"].endswith("Z")
    assert ["offer" in each["word"] for each in stats["spam_words"]] == [True] * 10
    assert str(db) in run("stats").stdout.decode()


@pytest.mark.parametrize("kind", ["newer", "foreign", "text"])
def test_other_files_are_refused_untouched(trained, db, tmp_path, kind):
    path = tmp_path / "apart" / "file"
    write(path, b"Dear all, " * 50 if kind == "text" else b"")
    if kind == "newer":
        trained.backup(path)
    if kind != "text":
        sql(path, "PRAGMA user_version = 99" if kind == "newer" else "CREATE TABLE other (a)")
    before, export = path.read_bytes(), run("export").stdout
    for command in (
        ["train", "--spam", "-"],
        ["classify"],
        ["check", "--repair"],
        ["import", "--replace"],
    ):
        errors = run(*command, "--db", path, input=export, status=3).stderr.decode()
        assert str(path) in errors and ("newer" if kind == "newer" else "not a spamnb") in errors
    assert path.read_bytes() == before and os.listdir(path.parent) == ["file"]


def test_migrations_apply_wholly_or_not_at_all(trained, db, monkeypatch):
    released, before = schema.MIGRATIONS, io.StringIO()
    trained.export(before)
    trained.close()
    monkeypatch.setattr(schema, "MIGRATIONS", [*released, "CREATE TABLE later (a); nonsense;"])
    monkeypatch.setattr(schema, "FORMAT", len(released) + 1)
    assert "nonsense" in trained.check(repair=True)[0]
    with pytest.raises(sqlite3.OperationalError, match="no such table"):
        sql(db, "SELECT * FROM later")
    monkeypatch.setattr(schema, "MIGRATIONS", [*released, "CREATE TABLE later (a);"])
    assert trained.check(repair=True) == []
    trained.export(after := io.StringIO())
    assert after.getvalue() == before.getvalue() and sql(db, "PRAGMA user_version") == [
        (len(released) + 1,)
    ]


def test_an_export_of_many_messages_comes_back_whole(spamnb):
    lines = [b"spamnb-export 3", b"training 5.0 0"]
    for n in range(16_100):  # more than is imported at once
        lines += [b"outdated %032x" % n] * (n % 2)
        lines.append(b"spam %032x %d folder 0.0 0.0 all \xc3\xa9%d" % (n, n % 3, n % 700))
    text = b"\n".join([*lines, b"end 16100\n"])
    run("import", input=text)
    assert run("export").stdout == text and spamnb.check() == []
    twice = text.replace(b"end 16100", lines[2] + b"\nend 16101")
    assert b"has come before" in run("import", "--replace", input=twice, status=3).stderr


def test_a_damaged_word_spoils_only_its_own_messages(trained, db):
    before = run("export").stdout
    sql(db, "UPDATE words SET word = 'onlyham3 x' WHERE word = 'onlyham3'")
    sql(db, "INSERT INTO words VALUES (-5, 'stray', 0, 0, 0)")
    assert run("export").stdout.replace(b"onlyham3 x", b"onlyham3") == before
    assert {each.verdict for each in Filter().classify_many([SPAM] * 200)} == {"spam"}


@pytest.mark.parametrize("most", [300, 70_000, 3 * SKIP, 1 << 32])
def test_packed_ids_come_back_one_by_one_and_in_bulk(most):
    pick = random.Random(most)
    rows = [sorted(pick.sample(range(1, most), pick.randrange(40))) for _ in range(200)]
    rows += [[SKIP], [SKIP - 1, 3 * SKIP - 1], [0xD800, 0xD800 + 0xDC00]]
    assert [unpack(pack(reversed(ids))) for ids in rows] == rows
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE t (is_spam, origin, weight, word_ids)")
        connection.executemany("INSERT INTO t VALUES (0, '', 0, ?)", zip(map(pack, rows)))
        found = [each for batch in messages_in(connection, "t") for each in batch.ids.tolist()]
    assert list(filter(None, found)) == [each for ids in rows for each in ids]
