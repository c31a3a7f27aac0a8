"""`Filter` among threads, and in memory."""

import io
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import HAM, PATIENCE, SPAM, counts, maildir, run, write
from synthetic import message, messages

from spamnb import Filter
from spamnb.sources.maildir import MaildirSource


def test_workers_are_safe_beside_threads_and_need_no_main_guard(trained, tmp_path):
    box = maildir(tmp_path / "box", messages("spam", 700))
    script = f"""
import os, threading, spamnb
del os.fork
spamnb = spamnb.Filter()
def keep_scoring():
    while True:
        spamnb.classify(b"free money")
threading.Thread(target=keep_scoring, daemon=True).start()
print([sum(r.log_odds > 0 for r in spamnb.classify_paths("{box}")) for _ in range(3)], flush=True)
os._exit(0)"""
    done = run(write(tmp_path / "script.py", script.encode()), program=sys.executable)
    assert done.stdout == b"[700, 700, 700]\n"


def test_it_works_alone_where_no_worker_can_start(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/bin/false")
    results = trained.classify_paths(maildir(tmp_path / "box", messages("ham", 700)))
    assert sum(each.log_odds < 0 for each in results) == 700


def test_only_one_thread_retrains(spamnb, tmp_path, monkeypatch):
    box, listing, inner = maildir(tmp_path / "box", [SPAM]), MaildirSource.listing, []

    def while_another_thread_tries(*arguments):
        monkeypatch.undo()
        with ThreadPoolExecutor() as pool:
            inner.extend(
                pool.map(lambda each: each.retrain(box), (spamnb, Filter(spamnb.settings.db)))
            )
        return listing(*arguments)

    monkeypatch.setattr(MaildirSource, "listing", while_another_thread_tries)
    assert spamnb.retrain(box).new == 1 and inner == [None, None]


@pytest.mark.parametrize("job", ["export", "refit"])
def test_long_jobs_do_not_hold_up_scoring(trained, tmp_path, monkeypatch, job):
    import numpy

    verdicts, bincount = [], numpy.bincount

    def score_in_a_thread():
        thread = threading.Thread(target=lambda: verdicts.append(trained.classify(SPAM).verdict))
        thread.start(), thread.join(PATIENCE)
        assert verdicts

    class Slow(io.StringIO):
        def write(self, text):
            score_in_a_thread()

    if job == "export":
        trained.export(Slow())
    else:
        monkeypatch.setattr(
            numpy, "bincount", lambda *a, **k: score_in_a_thread() or bincount(*a, **k)
        )
        trained.train(maildir(tmp_path / "box", messages("spam", 40, start=100)))
    assert set(verdicts) == {"spam"}


def test_a_folder_setting_may_be_one_path(db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    maildir(tmp_path / "junk", [SPAM]), maildir(tmp_path / "inbox", [HAM])
    assert Filter(spam="junk", ham=tmp_path / "inbox").retrain().new == 2


def test_a_store_in_memory_leaves_no_files(tmp_path, monkeypatch):
    spam, ham = (maildir(tmp_path / label, messages(label, 300)) for label in ("spam", "ham"))
    monkeypatch.chdir(tmp_path)
    with Filter(":memory:") as spamnb:
        spamnb.train(spam=spam), spamnb.retrain(spam, ham, rebuild=True)
        assert {result.verdict for result in spamnb.classify_paths([spam, spam])} == {"spam"}
        spamnb.for_user("a").learn(SPAM, "ham")
        assert counts(spamnb.for_user("a")) == (0, 1) and counts(Filter(":memory:")) == (0, 0)
        spamnb.export(text := io.StringIO())
        spamnb.import_(io.StringIO(text.getvalue()), replace=True)
        assert spamnb.prune(keep=299) == {"spam": 1, "ham": 1} and spamnb.check() == []
        assert sorted(os.listdir()) == ["ham", "spam"]
        spamnb.backup("copy"), spamnb.learn(HAM, "ham"), spamnb.restore("copy")
        assert counts(spamnb) == counts(Filter("copy")) == (299, 299)


def test_forgotten_words_go_while_the_filter_stays_open(trained, db):
    mail = message("spam", 777, "wellkeptsecret")
    trained.learn(mail, "spam"), trained.close()
    trained.classify(mail), trained.forget(mail)
    assert not any(b"wellkeptsecret" in file.read_bytes() for file in db.parent.iterdir())


def test_a_child_forked_while_other_threads_work(trained, tmp_path):
    script = f"""
import itertools, logging, os, threading, spamnb
spamnb = spamnb.Filter()
def keep(work):
    for number in itertools.count():
        work(b"Subject: a\\nContent-Type: text/html\\n\\n<p>offer1 %d" % number)
for work in (spamnb.classify, spamnb.filter, lambda mail: spamnb.learn(mail, "spam")):
    threading.Thread(target=keep, args=[work], daemon=True).start()
for number in range(40):
    if not os.fork():
        spamnb.filter({SPAM!r})
        os._exit(spamnb.learn(b"child %d" % number, "ham") != "new")
    assert os.wait()[1] == 0
    paused = spamnb.history(); next(paused)
os._exit(0)"""
    run(write(tmp_path / "script.py", script.encode()), program=sys.executable)
    assert counts(trained)[1] == 100 and trained.check() == []
