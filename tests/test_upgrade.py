"""Stores and exports that the releases wrote, from `written_by_*/`.

They hold synthetic messages 0 to 39 of each class, from folders and `retrain`, then ham 100 taught
as spam, with ham 0 forgotten. Version 0.2.0 followed `FOLLOWED`, where `UNREAD` was waiting, and
had the senders of spam 1 and of `SPAM` among its correspondents.
"""

import gzip
import os
from pathlib import Path

import pytest
from helpers import HAM, SPAM, counts, maildir, run, sql, write
from synthetic import message, messages

from spamnb import Filter

FOLLOWED, UNREAD = b"/nonexistent", message("ham", 200)


def old(name, version="0.1.0"):
    return gzip.decompress((Path(__file__).parent / f"written_by_{version}/{name}.gz").read_bytes())


def upgrade(db, kind, version="0.1.0"):
    write(db, old(kind, version)) if kind == "store" else run("import", input=old(kind, version))


@pytest.fixture(params=["store", "export"])
def upgraded(request, spamnb, db):
    upgrade(db, request.param)
    return spamnb


def ledger(export):
    lines = [line.split() for line in export.splitlines()]
    return [line for line in lines if line[0] in (b"spam", b"ham", b"dismissed")]


def test_a_reader_takes_an_old_store_as_it_is(spamnb, db, tmp_path):
    write(db, old("store"))
    assert spamnb.classify(SPAM).probability > 0.95 and spamnb.classify(HAM).verdict == "ham"
    run("check"), run("stats"), run("backup", tmp_path / "backup")
    assert ledger(run("export").stdout) == ledger(old("export")) and db.read_bytes() == old("store")
    run("train", "--ham", "-", input=SPAM)
    assert sql(db, "PRAGMA user_version") == [(3,)] and spamnb.classify(SPAM).verdict == "ham"
    run("restore", tmp_path / "backup")
    assert ledger(run("export").stdout) == ledger(old("export")) and spamnb.check() == []


def test_every_message_and_decision_is_kept(upgraded, tmp_path):
    assert counts(upgraded) == (41, 39)
    assert (
        upgraded.learn(message("spam", 7), "spam") == "known" and upgraded.check(repair=True) == []
    )
    upgraded.train(ham=maildir(tmp_path / "inbox", [message("ham", 0), message("ham", 100)]))
    assert counts(upgraded) == (41, 39) and upgraded.classify(message("ham", 100)).verdict == "spam"


@pytest.mark.parametrize("kind", ["store", "export"])
@pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])
def test_a_new_kind_of_word_counts_once_both_classes_were_read_for_it(spamnb, db, kind, version):
    def with_logo(mail):
        head, _, body = mail.partition(b"\n\n")
        return head + b"\nContent-Type: text/html\n\n<img alt=logo>" + body

    def share():
        return next(
            each.log_odds
            for each in spamnb.explain(with_logo(SPAM).replace(b"<img", b"<img src=a")).words
            if each.word == "alt:logo"
        )

    upgrade(db, kind, version)
    for mail in messages("spam", 30, start=200):
        spamnb.learn(with_logo(mail), "spam")
    export = run("export").stdout
    assert share() == 0 and export.count(b"\noutdated ") == 80 and spamnb.check() == []
    run("import", "--replace", input=export)
    assert share() == 0 and run("export").stdout == export
    for mail in messages("ham", 30, start=300):
        spamnb.learn(mail, "ham")
    assert share() > 0


def test_what_all_mail_has_does_not_become_a_sign_of_spam(upgraded):
    for mail in messages("spam", 60, start=200):
        upgraded.learn(mail, "spam")
    shares = [each.log_odds for each in upgraded.explain(HAM).words if "relation:" in each.word]
    assert len(shares) > 5 and not any(shares) and upgraded.classify(HAM).verdict == "ham"


def test_retrain_brings_old_messages_up_to_date(upgraded, tmp_path):
    def outdated():
        return run("export").stdout.count(b"\noutdated ")

    assert outdated() == 80
    folders = [maildir(tmp_path / label, messages(label, 40)) for label in ("spam", "ham")]
    summary = upgraded.retrain(*folders)
    assert (summary.new, summary.relabelled, outdated()) == (0, 0, 1) and upgraded.check() == []
    tld = next(each for each in upgraded.explain(HAM).words if each.word == "relation:tld=org")
    assert (tld.spam, tld.ham) == (40, 39)
    run("import", "--db", tmp_path / "other", input=run("export").stdout)
    assert Filter(tmp_path / "other").classify(HAM) == upgraded.classify(HAM)


@pytest.mark.parametrize("kind", ["store", "export"])
def test_format_2_keeps_its_ledger_and_whom_it_trusts(spamnb, db, tmp_path, kind):
    def verdicts():
        return [spamnb.classify(each + b"new").verdict for each in (message("spam", 1), SPAM)]

    upgrade(db, kind, "0.2.0")
    assert verdicts() == ["spam", "ham"] and spamnb.check() == [] and spamnb.status().spam == 41
    assert ledger(export := run("export").stdout) == ledger(old("export", "0.2.0"))
    assert spamnb.forget(HAM) is False and sql(db, "PRAGMA user_version") == [(3,)]
    assert ledger(run("export").stdout) == ledger(export) and verdicts() == ["spam", "ham"]
    assert spamnb.check(repair=True) == [] and spamnb.prune(keep=1, floor=0)
    assert not spamnb.classify(message("spam", 1) + b"new").is_override


def test_format_2_goes_on_following(spamnb, db, tmp_path):
    upgrade(db, "store", "0.2.0")
    home = os.fsencode(tmp_path.resolve())
    for place, name in sql(db, "SELECT id, name FROM places"):
        moved = name.replace(FOLLOWED, home).hex()
        sql(db, f"UPDATE places SET name = x'{moved}' WHERE id = {place}")
    junk, inbox = (maildir(tmp_path / label, messages(label, 40)) for label in ("spam", "ham"))
    write(inbox / "new" / "unread", UNREAD)
    (junk / "cur" / "00003.x:2,S").rename(inbox / "cur" / "rescued:2,S")
    summary = spamnb.retrain(junk, inbox, everything=True)
    assert (summary.new, summary.relabelled, counts(spamnb)) == (1, 1, (40, 41))
    assert spamnb.check() == []


def test_an_older_history_keeps_its_entries(trained):
    run("filter", input=SPAM)
    for column in ("account", "message_id", "action"):
        sql(trained.settings.history, f"ALTER TABLE deliveries DROP COLUMN {column}")
    sql(trained.settings.history, "PRAGMA user_version = 1")
    assert [each.verdict for each in Filter().history()] == ["spam"]
    run("filter", input=HAM)
    assert [each.verdict for each in Filter().history()] == ["ham", "spam"]
