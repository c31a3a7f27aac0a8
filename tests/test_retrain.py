import fcntl
import gzip
import os
import shutil
import time

import pytest
from helpers import DAY, HAM, ROOT, SPAM, SPAMNB, counts, maildir, mbox, run, sql, write
from synthetic import message, messages

from spamnb import Filter
from spamnb.features import Reading
from spamnb.jobs import retrain as retraining
from spamnb.sources.maildir import MaildirSource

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
def skip_days(monkeypatch):
    def skip(days):
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + days * DAY)

    return skip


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


def test_only_what_is_new_is_opened(follow, inbox, junk, tmp_path):
    maildir(inbox, messages("ham", 3))
    loose = write(tmp_path / "loose" / "a.eml", HAM, age_days=5).parent
    write(junk / "new" / "waiting", MARKED + SPAM)
    assert follow([inbox, loose]) == (0, 4)
    os.rename(inbox / "cur" / "00000.x:2,S", inbox / "cur" / "00000.x:2,FRS")
    # Each of these would be learnt if its file were opened again.
    write(inbox / "cur" / "00000.x:2,FRS", message("ham", 50), age_days=5)
    write(junk / "new" / "waiting", message("spam", 50))
    write(junk / "new" / "fresh", message("spam", 1))
    assert follow([inbox, loose]) == (1, 4)


def test_a_grown_mbox_is_read_from_its_last_message(follow, tmp_path):
    box = write(tmp_path / "box", mbox(messages("ham", 30)))
    assert follow(box) == follow(box) == (0, 30)
    append(box, mbox([HAM]))
    box.write_bytes(box.read_bytes().replace(b"onlyham2", b"otherwd2", 1))  # new, if it is read
    assert follow(box) == (0, 31)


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
    old = mbox([b"Status: O\n" + HAM, message("ham", 1)])
    recently = time.asctime(time.localtime(time.time() - 5 * DAY)).encode()
    box = write(tmp_path / "box", old.replace(b"Thu Jan  1 00:00:00 2015", recently))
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
def test_its_own_verdicts_wait_a_week_read_or_not(follow, db, junk, mark, skip_days):
    marked = write(junk / "new" / "a", mark + SPAM)
    write(junk / "new" / "b", b"X-Spamnb: Unsure\n" + message("spam", 1))
    assert follow() == (1, 0)
    marked.rename(junk / "cur" / "a:2,S")
    assert follow() == (1, 0)
    skip_days(8)
    assert follow() == (2, 0) and sql(db, "SELECT 1 FROM messages WHERE origin = 'hand'") == []


def test_unread_mail_is_ham_after_two_weeks(follow, inbox, skip_days):
    write(inbox / "new" / "a", HAM), write(inbox / "new" / "b", MARKED + SPAM)
    for days, ham in ((13, 0), (2, 1), (40, 1)):
        skip_days(days)
        assert follow() == (0, ham)


def sent_by(sender, mail, top=b""):
    return b"%bFrom: %b\n%b" % (top, sender, mail.partition(b"\n")[2])


SUSPECT = b"X-Spamnb: Unsure; probability=0.700000\n"


@pytest.mark.parametrize("way", ["removed", "flagged", "trashed", "trashed unseen"])
@pytest.mark.parametrize(
    ("top", "flags", "sender", "is_learnt"),
    [
        (SUSPECT, "S", b"new@example.com", True),
        (MARKED, "", b"new@example.com", True),
        (b"", "S", b"new@example.com", True),
        (b"X-Spamnb: Unsure; probability=0.300000\n", "S", b"new@example.com", False),
        (b'X-Spamnb: Unsure; probability=0.500000; reason="x"\n', "S", b"new@example.com", False),
        (SUSPECT, "RS", b"new@example.com", False),
        (SUSPECT, "FS", b"new@example.com", False),
        (SUSPECT, "S", message("ham", 0).split()[1], False),
    ],
)
def test_suspect_mail_that_is_deleted(trained, follow, inbox, way, top, flags, sender, is_learnt):
    trash, name = maildir(inbox / ".Trash", [message("spam", 500)]), f"cur/a:2,{flags}"
    follow()
    file = write(inbox / name, mail := sent_by(sender, SPAM, top))
    follow() if way != "trashed unseen" else None
    if way == "removed":
        file.unlink()
    else:
        file.rename(f"{file}T" if way == "flagged" else trash / name)
    assert follow()[0] == 60 + is_learnt and trained.forget(mail, "spam") == is_learnt


@pytest.mark.parametrize(
    ("signer", "link", "flags", "is_learnt"),
    [
        (b"shop.example", b"shop.example", "S", False),
        (b"shop.example", b"shop.example", "", True),
        (b"shop.example", b"other.example", "S", True),
        (b"other.example", b"shop.example", "S", True),
    ],
)
def test_a_newsletter_that_is_read_and_deleted(
    trained, follow, inbox, signer, link, flags, is_learnt
):
    signature = b"DKIM-Signature: v=1; d=%b; s=a\n" % signer
    mail = sent_by(b"news@shop.example", SPAM, SUSPECT + signature) + b"https://%b/\n" % link
    file = write(inbox / f"cur/a:2,{flags}", mail)
    follow(), file.unlink()
    assert follow()[0] == 60 + is_learnt


@pytest.mark.parametrize("origin", ["inbox", "junk"])
@pytest.mark.parametrize(
    "archive", ["Inbox/.Archive", "Inbox/.Not spam", "Inbox/.spamassassin", "Old/2026"]
)
def test_filing_in_a_folder_that_is_not_followed_is_no_deletion(
    trained, follow, tmp_path, origin, archive
):
    folder = maildir(tmp_path / "account" / archive)
    inbox = maildir(tmp_path / "account/Inbox")
    source, top = (inbox, SUSPECT) if origin == "inbox" else (tmp_path / "Junk", MARKED)
    follow(inbox)
    file = write(source / "cur/a:2,S", sent_by(b"new@example.com", SPAM, top))
    follow(inbox), os.link(file, folder / "cur/a:2,S"), follow(inbox), file.unlink()
    assert follow(inbox) == follow(inbox, everything=True) == (60, 60)


@pytest.mark.parametrize(
    ("name", "convert", "is_learnt"),
    [
        ("mbox", bytes, False),
        ("mail/old.gz", gzip.compress, False),
        ("Mail/kept/17", lambda mail: mail.partition(b"\n")[2], False),
        ("mail/from", lambda mail: mail.partition(b"\n")[0] + b"\n Subject: a log\n", True),
    ],
)
def test_saving_from_a_spool_file(trained, follow, tmp_path, name, convert, is_learnt):
    spool, kept = write(tmp_path / "spool/me", b""), mbox([message("ham", 0)])
    follow(spool)
    write(spool, just_delivered() + kept), follow(spool)
    write(tmp_path / "home" / name, convert(just_delivered())), write(spool, kept)
    assert follow(spool) == (60 + is_learnt, 60)


def test_saving_to_an_mbox_that_the_walk_skips_is_no_deletion(trained, follow, tmp_path):
    inbox = write(tmp_path / "mail/Inbox", kept := mbox([message("ham", 0)]))
    follow(inbox.parent)
    write(inbox, just_delivered() + kept), follow(inbox.parent)
    write(tmp_path / "mail/Not spam", just_delivered()), write(inbox, kept)
    assert follow(inbox.parent) == (60, 60)


def just_delivered():
    envelope = b"From new@example.com %b\n" % time.asctime().encode()
    return envelope + sent_by(b"new@example.com", SPAM, SUSPECT) + b"\n"


@pytest.mark.parametrize(("is_renamed", "expected"), [(True, (3, 0)), (False, (0, 3))])
def test_renaming_junk_rescues_nothing(db, inbox, skip_days, is_renamed, expected):
    junk = maildir(inbox / ".Junk", messages("spam", 3))
    with Filter(subfolders=True) as spamnb:
        spamnb.retrain(junk, inbox)
        if is_renamed:
            junk.rename(inbox / ".Other"), maildir(junk)
        for file in junk.glob("cur/*"):
            file.rename(maildir(inbox / ".Other") / "cur" / file.name)
        spamnb.retrain(junk, inbox), skip_days(20), spamnb.retrain(junk, inbox)
        assert counts(spamnb) == expected


def test_a_searchs_results_are_no_rescue(db, junk, inbox):
    maildir(junk, [SPAM]), maildir(inbox, [HAM]), (results := maildir(inbox / ".found"))
    with Filter(subfolders=True) as spamnb:
        spamnb.retrain(junk, inbox)
        (results / "cur/1:2,S").symlink_to(next(junk.glob("cur/*")))
        spamnb.retrain(junk, inbox)
        assert counts(spamnb) == (1, 1)


@pytest.mark.parametrize("command", ["train", "retrain"])
def test_a_path_inside_another_keeps_its_meaning(spamnb, tmp_path, command):
    folder, to = tmp_path / "mail", b"To: %b@example.org\n%b"
    write(folder / "out", mbox([to % (b"friend", HAM)]))
    (folder / "caught").symlink_to(write(tmp_path / "aside", mbox([to % (b"victim", SPAM)])))
    run(command, "--spam", folder / "caught", "--sent", folder)
    assert b"correspondent friend@" in run("export").stdout
    assert b"correspondent victim" not in run("export").stdout
    run(command, "--spam", folder / "caught", "--ham", folder)
    assert counts(spamnb) == (1, 1)


def test_deleting_counts_while_no_other_folder_is_written(trained, follow, inbox, skip_days):
    maildir(inbox / ".Archive", [HAM]), skip_days(1), follow()
    file = write(inbox / "cur/a:2,S", sent_by(b"new@example.com", SPAM, SUSPECT))
    follow(), file.unlink()
    assert follow() == (61, 60)


def test_deleted_mail_that_comes_back_is_ham_after_all(trained, follow, inbox, tmp_path, skip_days):
    file = write(inbox / "cur" / "a:2,S", sent_by(b"new@example.com", SPAM, SUSPECT))
    follow(), file.rename(tmp_path / "aside")
    assert follow() == (61, 60)
    (tmp_path / "aside").rename(file), skip_days(15)
    assert follow() == (60, 61)


def test_forgetting_erases_the_words_of_waiting_mail(follow, spamnb, db, inbox):
    write(inbox / "new" / "a", mail := message("ham", 1, "wellkeptsecret"))
    follow(), spamnb.forget(mail), spamnb.close()
    assert not any(b"wellkeptsecret" in file.read_bytes() for file in db.parent.iterdir())


def test_keywords_are_decisions(follow, spamnb, junk, inbox):
    for folder in (junk, inbox):
        write(folder / "dovecot-keywords", b"0 Work\n1 Junk\n2 $NotJunk\n")
    file = write(inbox / "cur" / "a:2,Sab", HAM, age_days=9)
    assert follow() == (1, 0)
    file = file.rename(inbox / "cur" / "a:2,Sabc")
    assert follow() == (0, 1)
    file.rename(junk / "cur" / "a:2,Sac")
    assert follow() == follow(rebuild=True) == (1, 0)
    write(inbox / "cur" / "b:2,Sb", SPAM)
    assert spamnb.train(ham=inbox).new == 1 and counts(spamnb) == (2, 0)


def test_flags_that_a_sender_can_write_decide_nothing(follow, db, tmp_path):
    box = write(tmp_path / "box", mbox([b"Status: RO\nX-Status: A\n" + MARKED + SPAM]))
    assert follow(box) == (0, 0)


def test_further_junk_folders_and_the_unsure_folder(db, junk, inbox):
    files = [write(maildir(inbox) / "new" / f"{n}", message("ham", n)) for n in range(2)]
    unsure, reports = maildir(inbox / ".Unsure"), maildir(inbox / ".Report Spam")
    files[1] = files[1].rename(unsure / "new" / "1")
    maildir(inbox / ".Spam filters", [SPAM], age_days=30)
    with Filter(subfolders=True) as spamnb:
        spamnb.retrain(junk, inbox)
        files[0].rename(reports / "new" / "0"), files[1].rename(inbox / "new" / "1")
        spamnb.retrain(junk, inbox)
        assert counts(spamnb) == (1, 1) and spamnb.forget(message("ham", 0), "spam")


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


@pytest.mark.parametrize("name", ["new/a", "cur/a:2,", "cur/a:2,S"])
@pytest.mark.parametrize("other_spam", [0, 3])
def test_a_rescue_between_runs_protects_the_sender(trained, follow, junk, inbox, name, other_spam):
    os.utime(junk / "new", (1, 1)), follow()
    for number in range(other_spam):
        write(junk / "new" / f"{number}", MARKED + message("spam", 100 + number))
    write(junk / "new" / "a", sent_by(b"shop@example.com", SPAM, MARKED)).rename(inbox / name)
    later = sent_by(b"shop@example.com", message("spam", 1))
    assert follow() == (60, 60) and trained.classify(later).verdict == "ham"
    (inbox / name).rename(junk / "cur" / "a:2,S")
    assert follow() == (61, 60) and trained.classify(later).verdict == "spam"


@pytest.mark.parametrize("folder", ["Lists", "Inbox"])
def test_marked_spam_that_delivery_files_elsewhere_is_no_rescue(
    trained, follow, junk, inbox, folder
):
    hams = [inbox, maildir(inbox.parent / "Lists")]
    os.utime(junk / "new", (1, 1)), follow(hams)
    if folder == "Lists":
        write(junk / "new" / "a", MARKED + message("spam", 100))
    write(inbox.parent / folder / "cur" / "b:2,S", MARKED + SPAM, age_days=20)
    assert follow(hams) == (60, 60) and trained.classify(SPAM).verdict == "spam"


@pytest.mark.parametrize("everything", [False, True])
@pytest.mark.parametrize("name", ["new/{}", "cur/{}:2,", "cur/{}:2,S"])
def test_spam_that_delivery_only_marks_is_not_ham(follow, junk, inbox, name, everything):
    write(junk / "cur" / "dragged:2,", MARKED + SPAM)
    for number in range(3):
        write(inbox / name.format(number), MARKED + message("spam", number), age_days=9)
        assert follow(everything=everything)[1] == 0


def test_marked_mail_that_was_answered_is_ham(follow, inbox):
    file = write(inbox / "cur" / "a:2,S", MARKED + HAM, age_days=9)
    assert follow() == (0, 0)
    file.rename(inbox / "cur" / "a:2,RS")
    assert follow() == (0, 1)


@pytest.mark.parametrize("forged", [MARKED, b"X-Bogosity: Spam\n", b"X-Spam-Status: SPAMNB_SPAM\n"])
@pytest.mark.parametrize(
    "hop",
    [
        b"Received: from a.example ([192.0.2.1])\n\tby mx with ESMTP id 1\n",
        b"Received: from [127.0.0.1] (unknown [192.0.2.1]) by mx with ESMTP\n",
        b'Received: from a ([192.0.2.1]) by mx with ESMTP for <"x by y with LMTP"@example.net>\n',
    ],
)
def test_a_senders_own_verdict_steers_nothing(follow, junk, inbox, hop, forged):
    for number in range(3):
        write(junk / "new" / f"{number}", MARKED + hop + message("spam", number))
    write(inbox / "cur" / "a:2,", hop + forged + message("spam", 7))
    write(junk / "new" / "b", hop + forged + message("spam", 8))
    write(junk / "new" / "c", b"X-Bogosity: Unsure\n" + hop + forged + message("spam", 9))
    assert follow() == (2, 0)


@pytest.mark.parametrize(
    "hop",
    [
        b"Received: from mx.example.net by store with LMTP id 1\n",
        b"Received: from imap.example.net (192.0.2.9) by laptop with\n IMAP4-SSL getmail6\n",
        b"Received: from localhost (localhost [127.0.0.1]) by mx with ESMTP\n",
    ],
)
def test_its_verdict_counts_below_local_hops(follow, inbox, hop):
    write(inbox / "cur" / "a:2,S", hop + MARKED + SPAM, age_days=9)
    assert follow() == (0, 0)


def test_a_milters_verdict_waits_where_the_filter_agrees(trained, follow, junk):
    hop = b"Received: from a ([192.0.2.1]) by mx with ESMTP\n"
    write(junk / "new" / "a", hop + b"X-Spam-Status: Yes, tests=SPAMNB_SPAM\n" + SPAM)
    assert follow() == (60, 60)


@pytest.mark.parametrize("first", ["train", "retrain"])
@pytest.mark.parametrize("route", [b"", b"Received: from a by mx id %d\n"])
@pytest.mark.parametrize("junk_is_emptied", [False, True])
def test_a_repeat_of_known_spam_stays_spam(
    follow, spamnb, junk, inbox, first, route, junk_is_emptied
):
    old = write(junk / "cur" / "a:2,S", (route and route % 1) + SPAM, age_days=5)
    getattr(spamnb, first)(junk, inbox)
    old.unlink() if junk_is_emptied else None
    repeat = write(inbox / "new" / "b", (route and route % 2) + SPAM, age_days=3)
    assert follow() == (1, 0)
    assert spamnb.train(junk, inbox).relabelled == 0
    if route or not junk_is_emptied:  # otherwise it can't be told from a move
        repeat.rename(inbox / "cur" / "b:2,S")
        assert follow() == (1, 0)


def test_a_move_that_resets_the_arrival_time_is_learnt(follow, junk, inbox):
    mail = b"Received: from a by mx id 1\n" + HAM
    old = write(junk / "cur" / "a:2,S", mail, age_days=5)
    assert follow() == (1, 0)
    old.unlink()
    synced = write(inbox / "new" / "b", mail)
    follow()
    synced.rename(inbox / "cur" / "b:2,")
    assert follow() == (0, 1)


def test_lying_in_the_inbox_does_not_overrule_suspicion(trained, follow, inbox):
    maildir(inbox, [SPAM, HAM])
    assert follow() == (60, 61)
    assert follow(everything=True) == (60, 62) and trained.classify(SPAM).probability > 0.9


def test_train_again_keeps_corrections_moves_and_forget(follow, spamnb, junk, inbox, tmp_path):
    missed, forgotten, moved = messages("ham", 3)
    maildir(inbox, [missed, forgotten, moved]), maildir(junk, [SPAM])
    archive = maildir(tmp_path / "Archive", [moved])
    follow([inbox, archive])
    spamnb.learn(missed, "spam"), spamnb.forget(forgotten), spamnb.learn(SPAM, "ham")
    (inbox / "cur" / "00002.x:2,S").rename(junk / "cur" / "moved:2,S")
    assert follow([inbox, archive]) == (2, 1)
    folders = ["--spam", junk, "--ham", inbox, "--ham", archive]
    assert b"--force" in run("train", *folders).stdout
    assert [spamnb.learn(m, "spam") for m in (missed, moved)] == ["known"] * 2
    assert counts(spamnb) == (2, 1)
    run("train", "--force", *folders)
    assert counts(spamnb) == (1, 3)


def test_a_folder_taught_wrongly_can_be_put_right(spamnb, junk):
    maildir(junk, messages("spam", 3))
    for step in range(2):
        spamnb.train(ham=junk)
        assert counts(spamnb) == (0, 3)
        spamnb.forget_paths(junk) if step else None
        spamnb.train(spam=junk)
        assert counts(spamnb) == (3, 0)


@pytest.mark.parametrize("away", ["Junk", "Inbox"])
@pytest.mark.parametrize("in_its_place", [maildir, os.mkdir])
def test_a_folder_that_comes_back_flips_nothing(follow, spamnb, junk, inbox, away, in_its_place):
    maildir(inbox, [HAM, SPAM]), maildir(junk, [HAM])
    follow()
    shutil.copy2(inbox / "cur" / "00001.x:2,S", junk / "cur" / "copied:2,S")
    assert follow() == (1, 1)
    folder = junk.parent / away
    aside = folder.rename(junk.parent / "aside")
    in_its_place(folder)
    assert follow() == follow() == (1, 1)
    shutil.rmtree(folder), aside.rename(folder)
    assert follow() == follow() == (1, 1) and spamnb.forget(HAM, "ham")


def test_an_empty_mount_point_is_no_training(follow, spamnb, db, junk, inbox):
    maildir(junk, [SPAM])
    follow()
    sql(db, "UPDATE totals SET trained_at = trained_at - 5 * 86400")
    shutil.rmtree(inbox), inbox.mkdir(), write(junk / "new" / "a", message("spam", 1))
    run("retrain", "--spam", junk, "--ham", inbox), run("check", "--max-age", "2d", status=3)
    maildir(inbox)
    run("retrain", "--spam", junk, "--ham", inbox), run("check", "--max-age", "2d")


def test_thunderbirds_maildir(follow, tmp_path, skip_days):
    box = tmp_path / "Local" / "cur"
    write(box / "1700000000.eml", HAM, age_days=5)
    write(box / "1700000001.eml", b"X-Mozilla-Status: 0000\n" + SPAM, age_days=5)
    assert follow(box.parent) == (0, 1)
    skip_days(10)
    assert follow(box.parent) == (0, 2)


def test_moves_between_mboxes(spamnb, tmp_path):
    junk, inbox = tmp_path / "Junk", tmp_path / "Inbox"
    others = messages("spam", 2), messages("ham", 2)
    for side in (1, 0, 1, 0):
        for place, box in enumerate((junk, inbox)):
            write(box, mbox(others[place] + [HAM] * (place == side)))
        spamnb.retrain(junk, inbox)
        assert counts(spamnb) == (3 - side, 2 + side)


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


def test_a_move_through_the_trash_counts_from_where_it_began(follow, junk, inbox):
    trash, file = maildir(inbox / ".Trash"), write(junk / "cur" / "a:2,S", SPAM)
    assert follow() == (1, 0)
    file = file.rename(trash / "cur" / "b:2,S")
    assert follow() == (1, 0)
    file.rename(inbox / "cur" / "c:2,S")
    assert follow() == (0, 1)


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
    write(inbox / "new" / "other", HAM), (inbox / "cur" / "00000.x:2,S").unlink()
    assert follow() == follow() == (1, 0)


def test_mail_that_vanishes_during_the_run_is_normal(follow, junk, monkeypatch):
    maildir(junk, messages("spam", 3))
    listing = MaildirSource.listing

    def after_listing(*arguments):
        for file in junk.glob("cur/00001.x:2,S"):
            file.rename(junk / "cur" / "00001.x:2,RS")
        return listing(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(MaildirSource, "listing", after_listing)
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

    with monkeypatch.context() as patch:
        patch.setattr("spamnb.features._reading", lambda *_: Reading({"fresh"}))
        patch.setattr(retraining, "refit", while_others_work)
        assert follow(rebuild=True) == (2, 1)
    words = spamnb.explain("fresh onlyspam0 onlyspam2").words
    assert {(each.word, each.spam) for each in words} == {("fresh", 1), ("onlyspam0", 1)}


def test_mail_learnt_and_forgotten_during_a_rebuild_stays_out(follow, spamnb, junk, monkeypatch):
    maildir(junk, [SPAM])
    refit = retraining.refit

    def while_others_work(draft):
        spamnb.learn(SPAM, "spam"), spamnb.forget(SPAM)
        refit(draft)

    monkeypatch.setattr(retraining, "refit", while_others_work)
    assert follow(rebuild=True) == (0, 0)
    assert spamnb.train(spam=junk).new == 0


def test_pruned_mail_forgotten_during_a_rebuild_leaves_no_sender(follow, spamnb, db, monkeypatch):
    spamnb.learn(SPAM, "spam")
    spamnb.prune(keep=0, floor=0)
    assert sql(db, "SELECT sender FROM remembered")
    monkeypatch.setattr(retraining, "refit", lambda _: spamnb.forget(SPAM))
    follow(rebuild=True)
    assert not sql(db, "SELECT sender FROM remembered")


def test_pruned_mail_is_not_learnt_again(db, junk):
    maildir(junk, messages("spam", 5))
    with Filter(prune_keep=2, prune_floor=0) as spamnb:
        assert spamnb.retrain(junk).pruned == 3
    with Filter() as spamnb:
        assert spamnb.retrain(junk, rebuild=True).new == 0 and counts(spamnb) == (2, 0)


def test_pruning_in_retrain_erases_without_rewriting_the_store(db, junk):
    maildir(junk, messages("spam", 300))
    with Filter(prune_keep=300, prune_floor=0) as spamnb:
        spamnb.retrain(junk)
        write(junk / "new" / "a", SPAM)
        before = sql(db, "PRAGMA schema_version")  # which VACUUM raises
        assert spamnb.retrain(junk).pruned == 1 and sql(db, "PRAGMA schema_version") == before


@pytest.mark.parametrize("name", ["new/1", "cur/1:2,S"])
def test_train_leaves_marked_spam_in_the_inbox(spamnb, inbox, name):
    write(inbox / name, MARKED + SPAM)
    assert "marked as spam" in spamnb.train(ham=inbox).skipped[0].reason
    assert spamnb.train(ham=inbox, force=True).new == 1
