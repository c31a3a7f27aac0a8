"""`history` and `status`."""

import io
import os
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
from helpers import (
    BOGOFILTER,
    DAY,
    HAM,
    OWNER,
    READER,
    SPAM,
    STRANGE,
    json_lines,
    maildir,
    run,
    sql,
    wait_for,
    write,
)
from synthetic import message, messages
from test_server import ask, wire

from spamnb import Filter

NASTY = b"From: <b>Eve <eve@example.org>\nSubject: =?utf-8?q?=1B[2J<script>caf=C3=A9=0Anext?=\n"


def deliver_on(spamnb, monkeypatch, days_ago, mails):
    moment = time.time() - days_ago * DAY
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: moment)
        for mail in mails:
            spamnb.filter(mail)


def test_only_deliveries_are_recorded(trained, serve, db):
    run("classify", input=SPAM), run("explain", input=SPAM), run(program=BOGOFILTER, input=SPAM)
    assert json_lines("history") == []
    run("filter", input=SPAM), run("-pe", program=BOGOFILTER, input=HAM)
    ask(serve().socket, wire("CHECK", STRANGE))
    lines = wait_for(lambda: (found := json_lines("history"))[2:] and found)
    assert [line["verdict"] for line in lines] == ["unsure", "ham", "spam"]
    assert lines[2]["probability"] == trained.classify(SPAM).probability
    assert (lines[2]["sender"], lines[0]["subject"]) == ("word7@example.org", "zz")
    files = list(db.parent.glob("*history*"))
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}
    assert not any(b"onlyspam9000" in file.read_bytes() for file in files)


def test_choosing_entries_and_seeing_corrections(trained, monkeypatch):
    deliver_on(trained, monkeypatch, 10, [SPAM]), deliver_on(trained, monkeypatch, 1, [HAM, NASTY])
    trained.learn(SPAM, "ham"), trained.learn(HAM, "ham")
    assert [line["correction"] for line in json_lines("history")] == [None, None, "ham"]
    assert len(json_lines("history", "--days", "2")) == 2
    assert len(json_lines("history", "--verdict", "Spam")) == 1
    out = run("history", "--search", "CAFÉ").stdout
    assert out.count(b"\n") == 1 and b"\x1b" not in out and "?[2J<script>café next".encode() in out
    lines = run("explain", input=SPAM).stdout.splitlines()
    assert lines[0].startswith(b"Ham, ") and b"At delivery" in lines[1] and b": Spam" in lines[1]
    assert b"At delivery" not in run("explain", input=HAM).stdout


def test_entries_expire_and_can_be_forgotten(trained, monkeypatch, db):
    def on_disk(text):
        return any(text in file.read_bytes() for file in db.parent.glob("*history*"))

    deliver_on(trained, monkeypatch, 91, [b"Subject: ancient\n"])
    trained.filter(b"Subject: wellkept\n"), trained.filter(HAM)
    run("forget", input=b"Subject: wellkept\n")
    assert len(json_lines("history")) == 1 and not on_disk(b"ancient") and not on_disk(b"wellkept")
    with Filter(history_days=0) as off:
        off.filter(SPAM)
        assert list(off.history()) == [] == json_lines("history")


def test_deliveries_at_once_are_all_recorded(trained):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda mail: run("filter", input=mail), messages("ham", 12)))
    assert len(json_lines("history")) == 12


@pytest.mark.parametrize("fault", ["locked", "damaged", "a pipe"])
def test_a_broken_history_never_touches_a_delivery(trained, db, fault):
    path = db.with_name("spamnb.db-history")
    if fault == "locked":
        run("filter", input=HAM)
        (locker := sqlite3.connect(path)).execute("BEGIN EXCLUSIVE")
    else:
        os.mkfifo(path) if fault == "a pipe" else write(path, b"garbage" * 999)
    done = run("filter", input=SPAM)
    assert done.stdout.startswith(b"X-Spamnb: Spam") and done.stderr == b""
    run("explain", input=SPAM), run("train", "--ham", "-", input=HAM)
    if fault == "locked":
        locker.close()
    else:
        assert b"spamnb.db-history" in run("history", status=3).stderr


def test_people_see_only_their_own(trained, serve, public, public_spamnb, trained_original):
    run("filter", "--user", "a", input=SPAM)
    ask(serve("--per-user").socket, wire("CHECK", HAM, "User: b"))
    wait_for(lambda: json_lines("history", "--user", "b"))
    assert [len(json_lines("history", *who)) for who in ([], ["--user=a"], ["--user=b"])] == [
        0,
        1,
        1,
    ]
    shared = write(public / "db", trained_original.read_bytes())
    for user in (OWNER, READER):
        home = public / str(user)
        home.mkdir(), os.chown(home, user, user)
        options = {"program": public_spamnb, "user": user, "env": {"HOME": str(home)}}
        run("filter", "--db", shared, input=SPAM, **options)
        assert len(json_lines("history", "--db", shared, **options)) == 1


def test_status_counts_weeks_and_says_what_is_wrong(trained, monkeypatch, db, tmp_path):
    folders = [
        maildir(tmp_path / label, messages(label, 60, start=60)) for label in ("spam", "ham")
    ]
    assert sum("Only 60" in each for each in trained.status().problems) == 2
    trained.retrain(*folders)
    deliver_on(trained, monkeypatch, 30, [NASTY + SPAM.partition(b"\n\n")[2] * 3, *[SPAM] * 9])
    assert b"Nothing needs your attention" in run("status").stdout
    missed = messages("ham", 6, start=700)
    deliver_on(trained, monkeypatch, 0, [SPAM, *missed])
    for mail in missed:
        trained.learn(mail, "spam")
    sql(db, "UPDATE last_retrain SET started = started - 5 * 86400")
    (status,) = json_lines("status", "--report", tmp_path / "page")
    assert len(status["weeks"]) in (5, 6) and list(status["weeks"][-1].values())[1:] == [
        1,
        6,
        0,
        6,
        0,
    ]
    assert [each.split()[0] for each in status["problems"]] == ["`retrain`", "Misses"]
    page = (tmp_path / "page").read_text()
    assert page.count("<svg") == 2 and "&lt;script&gt;" in page and "<script" not in page
    assert page.count("<rect") == 5 * len(status["weeks"])
    assert f">{date.fromisoformat(status['weeks'][-1]['start']):%b} " in page


def test_a_chart_of_nothing_is_left_out(trained):
    trained.filter(SPAM)
    trained.status().write_report(page := io.StringIO())
    assert page.getvalue().count("<svg") == 1 and "Mistakes" not in page.getvalue()


def test_ham_from_another_account_is_noticed(spamnb, tmp_path):
    theirs = [mail.replace(b"reader@", b"other@") for mail in messages("ham", 30)]
    folders = [
        "--spam",
        maildir(tmp_path / "a", messages("spam", 30)),
        "--ham",
        maildir(tmp_path / "b", theirs),
    ]
    for out in (run("train", *folders).stdout, run("status").stdout):
        assert b"sent to reader@example.net, but none of the ham" in out
    for seed in range(100, 105):
        spamnb.learn(message("ham", seed), "ham")
    assert b"sent to" not in run("train", *folders).stdout
