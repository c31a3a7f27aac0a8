import fcntl
import os
import shutil
import time

import pytest
from helpers import DAY, HAM, ROOT, SPAM, SPAMNB, counts, maildir, mbox, run, write
from synthetic import message, messages

from spamnb import Filter
from spamnb.jobs import retrain as retraining
from spamnb.sources import reader

MARKED = b"X-Spamnb: Spam; probability=0.99\n"


@pytest.fixture
def junk(tmp_path):
    return maildir(tmp_path / "Junk")


@pytest.fixture
def inbox(tmp_path):
    return maildir(tmp_path / "Inbox")


@pytest.fixture
def follow(spamnb, junk, inbox):
    def once(ham=inbox, **options):
        assert spamnb.retrain(junk, ham, **options).errors == []
        assert spamnb.check() == []
        return counts(spamnb)

    return once


@pytest.fixture
def opened(monkeypatch):
    """The (file name, offset) of each read of mail."""
    reads, read_messages = [], reader._read_messages

    def spy(read, file, modified, changed, offset):
        reads.append((os.path.basename(file.path), offset))
        return read_messages(read, file, modified, changed, offset)

    monkeypatch.setattr(reader, "_read_messages", spy)
    return reads


def append(path, data):
    with open(path, "ab") as file:
        file.write(data)


def test_the_crontab_recipe_is_silent(tmp_path):
    home = tmp_path / "home"
    maildir(home / "Maildir", [HAM]), maildir(home / "Maildir" / ".Junk", [SPAM])
    (home / ".local" / "bin").mkdir(parents=True)
    os.symlink(SPAMNB, home / ".local" / "bin" / "spamnb")
    line = (ROOT / "docs/recipes/crontab").read_text().splitlines()[-1].split(None, 5)[5]
    done = run("-c", line, program="/bin/sh", env={"HOME": str(home)})
    assert done.stdout + done.stderr == b"" and counts(Filter()) == (1, 1)
    assert b"0 new" in run("-c", f"{line} --verbose", program="/bin/sh").stdout


def test_an_overlapping_run_leaves_quietly(spamnb, db, junk, follow):
    follow()
    write(junk / "new" / "1", SPAM)
    with open(f"{db}-retrain", "r+") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        done = run("retrain", "--spam", junk)
    assert done.stdout + done.stderr == b"" and counts(spamnb) == (0, 0)


def test_an_unreadable_message_is_one_line_and_the_rest_is_learnt(spamnb, junk):
    write(junk / "new" / "1", SPAM), os.symlink("gone", junk / "new" / "0")
    assert run("retrain", "--spam", junk, status=3).stderr.count(b"\n") == 1
    assert counts(spamnb) == (1, 0)


def test_only_what_is_new_is_opened(follow, inbox, junk, tmp_path, opened):
    maildir(inbox, messages("ham", 3))
    loose = write(tmp_path / "loose" / "a.eml", HAM, age_days=5).parent
    write(junk / "new" / "waiting", MARKED + SPAM)
    assert follow([inbox, loose]) == (0, 4)
    opened.clear()
    os.rename(inbox / "cur" / "00000.x:2,S", inbox / "cur" / "00000.x:2,FRS")
    write(junk / "new" / "fresh", message("spam", 1))
    assert follow([inbox, loose]) == (1, 4) and opened == [("fresh", 0)]


def test_a_grown_mbox_is_read_from_its_last_message(follow, tmp_path, opened):
    box = write(tmp_path / "box", mbox(messages("ham", 5)))
    assert follow(box) == follow(box) == (0, 5)
    append(box, mbox([HAM]))
    assert follow(box) == (0, 6)
    assert opened == [("box", 0), ("box", len(mbox(messages("ham", 4))))]


def test_a_rewritten_mbox_is_read_again(follow, tmp_path):
    box = write(tmp_path / "box", mbox(messages("ham", 5)))
    follow(box)
    box.write_bytes(mbox(messages("ham", 9, start=3)[::-1]))
    assert follow(box) == (0, 12)


@pytest.mark.parametrize("cut", [20, 100, 400])
def test_a_half_written_mbox_message_is_not_learnt(follow, spamnb, tmp_path, cut):
    box = write(tmp_path / "box", mbox(messages("ham", 3)) + mbox([HAM])[:cut])
    assert follow(box)[1] <= 3
    append(box, mbox([HAM])[cut:])
    assert follow(box) == (0, 4) and spamnb.forget(HAM)


@pytest.mark.parametrize("earlier", [0, 2])
def test_a_message_cut_at_a_paragraph_is_put_right(follow, spamnb, tmp_path, earlier):
    box = write(tmp_path / "box", mbox([*messages("ham", earlier), HAM]))
    follow(box)
    append(box, b"second paragraph\n\n")
    assert follow(box) == (0, earlier + 1) and not spamnb.forget(HAM)


def test_ham_waits_until_old_and_read(follow, inbox, monkeypatch):
    write(inbox / "cur" / "young:2,S", message("ham", 1), age_days=1)
    unread = write(inbox / "new" / "unread", message("ham", 2), age_days=9)
    assert follow() == (0, 0)
    unread.rename(inbox / "cur" / "unread:2,S")
    assert follow() == (0, 1)
    later = time.time() + 1.1 * DAY
    monkeypatch.setattr(time, "time", lambda: later)
    assert follow() == (0, 2)


def test_mbox_and_mh_say_what_is_read(follow, tmp_path):
    box = write(tmp_path / "box", mbox([b"Status: O\n" + HAM, message("ham", 1)]))
    mh = write(tmp_path / "mh" / "1", message("ham", 2), age_days=5).parent
    write(mh / ".mh_sequences", b"unseen: 1-3\n")
    assert follow([box, mh]) == (0, 1)
    box.write_bytes(box.read_bytes().replace(b"Status: O", b"Status: RO"))
    write(mh / ".mh_sequences", b"")
    assert follow([box, mh]) == (0, 3)


@pytest.mark.parametrize(
    "mark",
    [MARKED, b"X-Bogosity: Spam, tests=bogofilter\n", b"X-Spam-Status: Yes, tests=SPAMNB_SPAM\n"],
)
def test_its_own_verdicts_wait_until_read(follow, junk, mark):
    marked = write(junk / "new" / "a", mark + SPAM, age_days=30)
    write(junk / "new" / "b", b"X-Spamnb: Unsure\n" + message("spam", 1))
    assert follow() == (1, 0)
    marked.rename(junk / "cur" / "a:2,S")
    assert follow() == (2, 0)


def test_everything_takes_what_was_waiting(follow, junk, inbox):
    write(junk / "new" / "a", MARKED + SPAM), write(inbox / "new" / "b", HAM)
    assert follow() == (0, 0) and follow(everything=True) == (1, 1)


def test_moves_are_learnt_at_once_and_deletions_are_not(follow, junk, inbox):
    file = write(junk / "new" / "a", SPAM)
    assert follow() == (1, 0)
    file = file.rename(inbox / "new" / "b")
    assert follow() == (0, 1)
    file = file.rename(junk / "new" / "c")
    assert follow() == (1, 0)
    file.unlink()
    assert follow() == (1, 0)


def test_mail_rescued_from_junk_between_runs_is_learnt_at_once(follow, inbox):
    write(inbox / "new" / "a", MARKED + HAM)
    assert follow() == (0, 1)


def test_a_move_after_train_is_learnt(follow, spamnb, junk, inbox):
    file = write(junk / "cur" / "a:2,S", SPAM)
    spamnb.train(spam=junk)
    file.rename(inbox / "new" / "a")
    assert follow() == (0, 1)


@pytest.mark.parametrize("rebuild", [False, True])
@pytest.mark.parametrize("seen_first", [False, True])
def test_old_copies_do_not_undo_work_by_hand(follow, spamnb, inbox, seen_first, rebuild):
    maildir(inbox, [HAM, SPAM])
    follow() if seen_first else spamnb.train(ham=inbox)
    spamnb.learn(SPAM, "spam"), spamnb.forget(HAM)
    for file in (inbox / "cur").iterdir():
        file.rename(inbox / "cur" / f"renamed{file.name}")
    assert follow(rebuild=rebuild, everything=True) == follow() == (1, 0)


def test_a_move_after_a_correction_is_learnt(follow, spamnb, junk, inbox):
    file = write(inbox / "cur" / "a:2,S", HAM, age_days=5)
    follow()
    spamnb.learn(HAM, "ham")
    file.rename(junk / "cur" / file.name)
    assert follow() == (1, 0)


def test_an_archived_copy_does_not_hide_moves(follow, junk, inbox, tmp_path):
    hams = [maildir(inbox, [HAM]), maildir(tmp_path / "Archive", [HAM])]
    follow(hams)
    file = (inbox / "cur" / "00000.x:2,S").rename(junk / "new" / "a")
    assert follow(hams) == follow(hams) == (1, 0)
    file.rename(inbox / "new" / "a")
    assert follow(hams) == (0, 1)


def test_a_growing_mbox_does_not_undo_train(follow, spamnb, tmp_path):
    box = write(tmp_path / "box", mbox(messages("spam", 2)))
    spamnb.train(spam=write(tmp_path / "missed", box.read_bytes()))
    append(box, mbox([HAM]))
    assert follow(box) == (2, 1)


def test_a_deleted_last_message_is_not_taken_for_a_fragment(follow, tmp_path):
    box = write(tmp_path / "box", mbox([HAM, message("ham", 1)]))
    follow(box)
    box.write_bytes(mbox([HAM, message("ham", 2, "longer " * 50)]))
    assert follow(box) == (0, 3)


def test_a_correction_after_a_move_stands(follow, spamnb, junk, inbox):
    file = write(inbox / "cur" / "a:2,S", HAM, age_days=5)
    follow()
    file.rename(junk / "cur" / file.name)
    time.sleep(0.05)
    spamnb.learn(HAM, "ham")
    assert follow() == (0, 1)


def test_a_message_in_both_folders_is_ham_until_that_copy_goes(follow, junk, inbox):
    maildir(junk, [SPAM]), maildir(inbox, [SPAM])
    assert [follow(), follow(), follow(everything=True), follow(rebuild=True)] == [(0, 1)] * 4
    shutil.rmtree(inbox), maildir(inbox)
    assert follow() == follow() == (1, 0)


def test_mail_that_vanishes_during_the_run_is_normal(follow, junk, monkeypatch):
    maildir(junk, messages("spam", 3))
    sources = retraining._sources

    def after_listing(*arguments):
        (junk / "cur" / "00001.x:2,S").rename(junk / "cur" / "00001.x:2,RS")
        return sources(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(retraining, "_sources", after_listing)
        assert follow() == (2, 0)
    assert follow() == (3, 0)


def test_rebuild_uses_the_current_tokenizer_and_keeps_the_rest(follow, spamnb, junk, monkeypatch):
    maildir(junk, messages("spam", 3))
    follow()
    (junk / "cur" / "00000.x:2,S").unlink()
    refit = retraining.refit

    def while_others_work(draft):
        assert spamnb.explain("fresh").words == []
        run("train", "--ham", "-", input=HAM), run("forget", input=message("spam", 1))
        refit(draft)

    monkeypatch.setattr("spamnb.jobs.labelled.features", lambda _: {"fresh"})
    monkeypatch.setattr(retraining, "refit", while_others_work)
    assert follow(rebuild=True) == (2, 1)
    words = spamnb.explain("fresh onlyspam0 onlyspam2").words
    assert {(each.word, each.spam) for each in words} == {("fresh", 1), ("onlyspam0", 1)}


def test_pruned_mail_is_not_learnt_again(db, junk):
    maildir(junk, messages("spam", 5))
    with Filter(prune_keep=2, prune_floor=0) as spamnb:
        assert spamnb.retrain(junk).pruned == 3
    with Filter() as spamnb:
        assert spamnb.retrain(junk, rebuild=True).new == 0 and counts(spamnb) == (2, 0)
