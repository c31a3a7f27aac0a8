"""`spamnb imap` against Dovecot, Courier and Cyrus."""

import itertools
import subprocess
import time

import pytest
from helpers import (
    DAY,
    DOUBTFUL,
    HAM,
    SPAM,
    SPAMNB,
    STRANGE,
    counts,
    run,
    running,
    sql,
    wait_for,
    write,
)
from imap_server import BARE, SPECIAL_USE, config, imap_server, learnt, visit
from imapclient import DELETED, SEEN, IMAPClient
from other_servers import courier, cyrus
from recipes import PASSWORD
from synthetic import message

from spamnb import Filter, SettingsError

CAPABILITIES = {"all": None, "no MOVE": f"{BARE} UIDPLUS", "none": BARE}
OTHERS = {"Courier": courier, "Cyrus": cyrus}
each_server = pytest.mark.parametrize("server", [*CAPABILITIES, *OTHERS], indirect=True)


@pytest.fixture
def server(request, public, db):
    name = getattr(request, "param", "all")
    with (
        OTHERS[name](public)
        if name in OTHERS
        else imap_server(public, "", CAPABILITIES[name]) as it
    ):
        yield it


def new_spam(number):
    """From a sender of its own."""
    return b"From: s%d@example.com\n" % number + message("spam", 1000 + number).partition(b"\n")[2]


def decisions(db):
    return sql(db, "SELECT is_spam FROM messages WHERE origin = 'hand' ORDER BY decided")


@each_server
def test_weeks_in_a_mailbox(server, db):
    me, spam, read_spam, marked = server.person(), new_spam(0), new_spam(1), message("ham", 1002)
    me.gets(spam), me.gets(read_spam, is_read=True), me.gets(HAM), me.gets(marked, flags=[DELETED])
    before = me.has("INBOX")
    assert len(visit(server, dry_run=True).moved) == 2 and me.has("INBOX") == before
    assert len(visit(server).moved) == 2
    assert [me.finds(each) for each in (spam, read_spam, HAM)] == [["Junk"], ["Junk"], ["INBOX"]]
    assert me.has("INBOX")[-2:] == before[2:]
    assert [it[1:] for it in me.has("Junk")[-2:]] == [
        (spam, {b"$SpamnbJunk"}),
        (read_spam, {b"$SpamnbJunk", SEEN}),
    ]
    me.tags(spam, "Junk", SEEN)
    assert not visit(server).moved and learnt() == (60, 60)
    assert sorted(each.verdict for each in Filter().history()) == ["ham", "spam", "spam"]

    me.drags(spam, "Junk", "INBOX")
    for _ in range(2):
        assert not visit(server).moved and learnt() == (60, 61)
    assert me.finds(spam) == ["INBOX"] and Filter().classify(spam + b"more").verdict == "ham"
    me.drags(HAM, "INBOX", "Trash"), me.drags(spam, "INBOX", "Junk")
    assert not visit(server).errors and learnt() == (61, 60) and decisions(db) == [(1,)]


def test_only_recent_mail_that_nobody_wants_is_moved(server, tmp_path):
    me = server.person()
    kept = [new_spam(number) for number in range(7)]
    me.gets(kept[0], age_days=8), me.gets(recent := new_spam(9), age_days=6, is_read=True)
    for number, flag in enumerate(["\\Flagged", "\\Answered", "$NotJunk", "NonJunk"], 1):
        kept[number] = b"From: blocked@example.com\n" + message("ham", 1000 + number)
        me.gets(kept[number], flags=[flag])
    write(tmp_path / "home/.config/spamnb.toml", b'block = ["blocked@example.com"]')
    me.gets(kept[5], "Trash", age_days=2), me.gets(kept[6], "Früher")
    assert len(visit(server).moved) == 1 and me.finds(recent) == ["Junk"]
    me.drags(kept[5], "Trash", "INBOX"), me.drags(kept[6], "Früher", "INBOX")
    assert not visit(server).moved and all(me.finds(mail) == ["INBOX"] for mail in kept)


def test_the_first_run_says_what_it_did(server, tmp_path):
    me, command = server.person(), ["imap", "--config", config(tmp_path / "c", server.table())]
    me.gets(SPAM)
    assert b"would move 1 of" in run(*command, "--dry-run").stdout
    said = run(*command).stdout
    assert b"spam Junk\n" in said and b"moved 1 of" in said and b"--undo" in said
    me.gets(new_spam(1))
    assert run(*command).stdout == b"" and b"put back 1\n" in run(*command, "--undo").stdout


def test_with_an_empty_junk_it_says_what_to_do(server, tmp_path):
    client, path = server.client(), config(tmp_path / "c", server.table())
    client.create_folder("Junk")
    assert b"move some to Junk" in run("imap", "--config", path).stderr
    assert run("imap", "--config", path).stderr == b""
    assert b"move some to Junk" in run("status", "--config", path).stdout
    server.person(), run("imap", "--config", path)
    assert b"move some" not in run("status", "--config", path).stdout


@each_server
def test_undo(server, db):
    me, mails = server.person(), [new_spam(number) for number in range(3)]
    for mail in mails:
        me.gets(mail), visit(server), visit(server)
    assert len(visit(server, undo=True, dry_run=True).put_back) == 1
    assert len(visit(server, undo=True).put_back) == 1
    assert [me.finds(mail) for mail in mails] == [["Junk"], ["Junk"], ["INBOX"]]
    assert len(visit(server, undo=True, days=1).put_back) == 2
    assert not visit(server).moved and not visit(server, undo=True).put_back
    assert all(me.finds(mail) == ["INBOX"] for mail in mails) and learnt() == (60, 60)
    me.drags(mails[0], "INBOX", "Junk")
    assert not visit(server).errors and decisions(db) == [(1,)]


def test_another_store_takes_no_move_for_a_decision(server, db, tmp_path):
    def other(**options):
        with Filter(tmp_path / "other", imap=[server.table()]) as spamnb:
            (report,) = spamnb.imap(**options)
            return len(report.moved), counts(spamnb)

    me = server.person()
    me.gets(new_spam(1))
    assert other(dry_run=True) == (1, (60, 60)) and len(visit(server).moved) == 1
    assert other() == (0, (60, 60)) and visit(server, undo=True).put_back
    assert other() == (0, (60, 60)) and decisions(tmp_path / "other") == []


@each_server
def test_the_unsure_folder(server, db):
    me, mails = server.person(), [DOUBTFUL.replace(b"new@", b"n%d@" % n) for n in range(3)]
    for mail in mails:
        me.gets(mail)
    assert len(visit(server, dry_run=True, unsure="Maybe").unsure) == 3
    assert not me.client.folder_exists(me.full("Maybe"))
    me.gets(HAM), me.gets(STRANGE)
    assert len(visit(server, unsure="Maybe").unsure) == 3 and learnt() == (60, 60)
    me.drags(mails[0], "Maybe", "INBOX"), me.drags(mails[1], "Maybe", "Junk")
    assert not visit(server, unsure="Maybe").unsure and sorted(decisions(db)) == [(0,), (1,)]
    assert [me.finds(mail) for mail in mails] == [["INBOX"], ["Junk"], ["Maybe"]]


def test_further_inboxes(server):
    me = server.person()
    me.client.create_folder("Lists"), me.gets(SPAM, "Lists"), me.gets(new_spam(1), "Früher")
    assert len(visit(server, inboxes=["Lists"]).moved) == 1 and me.finds(SPAM) == ["Junk"]
    assert visit(server, inboxes=["Lists"], undo=True).put_back and me.finds(SPAM) == ["Lists"]
    assert "another use" in visit(server, inboxes=["Junk"], junk="Junk").errors[0]


def test_what_is_deleted_or_left_in_junk_is_presumed_spam(server, monkeypatch):
    me = server.person()
    me.gets(DOUBTFUL), me.gets(HAM), me.gets(new_spam(1)), visit(server)
    me.deletes(DOUBTFUL, "INBOX"), me.deletes(HAM, "INBOX"), visit(server)
    assert learnt() == (61, 60)
    later = time.time() + 8 * DAY
    monkeypatch.setattr(time, "time", lambda: later)
    assert not visit(server).errors and learnt() == (62, 60)


def test_every_way_of_saying_junk(server, db):
    me, mails = server.person(), [message("ham", 2000 + number) for number in range(6)]
    for name in ("Spam", "Report Spam", "Not spam", "Phishing research", "Sent Messages"):
        me.client.create_folder(name)
    old = {"is_read": True, "age_days": 9}
    me.gets(mails[0], flags=["$Junk"], **old), me.gets(mails[1], "Report Spam", **old)
    me.gets(mails[2], **old), me.gets(mails[3], **old)
    me.gets(mails[4], "Not spam", **old), me.gets(mails[5], "Phishing research", **old)
    me.gets(b"From: me@example.org\nTo: bo@example.com\n\nhi\n", "Sent Messages")
    assert visit(server).learnt.correspondents == 1 and learnt() == (62, 62)
    me.drags(mails[2], "INBOX", "Spam"), me.tags(mails[3], "INBOX", "Junk")
    me.tags(mails[0], "INBOX", "$NotJunk")
    assert not visit(server).errors and learnt() == (63, 61)


def test_a_correction_in_the_second_account_stands(server):
    one, two = server.person("one"), server.person("two")
    with Filter(imap=[server.table("one"), server.table("two")]) as spamnb:
        one.gets(HAM), two.gets(HAM, "Junk"), list(spamnb.imap())
        one.drags(HAM, "INBOX", "Junk"), list(spamnb.imap())
        assert spamnb.classify(HAM).verdict == "spam"
        two.drags(HAM, "Junk", "INBOX")
        for _ in range(2):
            assert not any(each.moved for each in spamnb.imap())
            assert spamnb.classify(HAM).verdict == "ham"


def test_tidying_junk_is_no_rescue(server):
    me = server.person()
    visit(server)
    for number in range(3):
        me.gets(caught := new_spam(10 + number), "Junk"), me.deletes(caught, "Junk")
        me.gets(new_spam(number))
        assert len(visit(server).moved) == 1


def test_a_repeat_of_moved_spam_is_no_rescue(server):
    me = server.person()
    for age_days in (0.2, 0.1, 0):
        me.gets(SPAM, age_days=age_days)
        assert len(visit(server).moved) == 1
    assert me.finds(SPAM) == ["Junk"] * 3 and learnt() == (60, 60)


def test_a_rescue_from_the_providers_filter_between_runs(server):
    me = server.person()
    visit(server)
    me.gets(other := message("spam", 1001)), me.drags(me.has("Junk")[0][1], "Junk", "Trash")
    me.gets(SPAM, "Junk", age_days=0.01), me.drags(SPAM, "Junk", "INBOX")
    visit(server, dry_run=True), visit(server), visit(server)
    assert me.finds(SPAM) == ["INBOX"] and me.finds(other) == ["Junk"]


def test_mail_waits_for_the_first_training(server):
    me = server.person()
    me.gets(SPAM)
    assert visit(server, archives=[]).hindrance and len(visit(server).moved) == 1


def test_a_rescue_of_mail_too_old_to_have_been_read(server):
    me = server.person()
    visit(server, newest=50)
    assert learnt() == (50, 50)
    me.drags(oldest := me.has("Junk")[0][1], "Junk", "INBOX")
    me.client.select_folder("INBOX"), me.client.remove_flags([1], [SEEN]), me.gets(SPAM)
    visit(server, newest=50)
    assert me.finds(oldest) == ["INBOX"] and me.finds(SPAM) == ["Junk"]
    visit(server, newest=0)
    assert learnt() == (59, 60)


@each_server
@pytest.mark.parametrize("is_carried_out", [False, True])
def test_a_failure_at_any_command(server, monkeypatch, is_carried_out):
    me = server.person()
    visit(server)
    for fatal in itertools.count(1):
        me.gets(spam := new_spam(fatal))
        commands = itertools.count(1)

        def failing(real, commands=commands, fatal=fatal):
            def command(*arguments, **options):
                is_fatal = next(commands) == fatal
                result = real(*arguments, **options) if is_carried_out or not is_fatal else None
                if is_fatal:
                    raise KeyboardInterrupt
                return result

            return command

        with monkeypatch.context() as patch:
            for name in ("select_folder", "fetch", "move", "copy", "add_flags", "uid_expunge"):
                patch.setattr(IMAPClient, name, failing(getattr(IMAPClient, name)))
            try:
                visit(server)
                break
            except KeyboardInterrupt:
                pass
        assert not visit(server).errors
        assert me.finds(spam) == ["Junk"] and learnt() == (60, 60), fatal
    assert fatal > 8


def test_renumbered_folders_teach_nothing(server):
    me = server.person()
    me.gets(SPAM), me.gets(HAM), me.gets(rescued := message("spam", 1001))
    visit(server), me.drags(rescued, "Junk", "INBOX"), visit(server)
    for folder in ("INBOX", "Junk"):
        update = ["mailbox", "update", "-u", "me", "--uid-validity", "77", folder]
        run("-c", server.folder / "conf", *update, program="doveadm")
    report = visit(server)
    assert not report.moved and not report.errors and learnt() == (60, 61)
    assert len(list(Filter().history())) == 3


def test_a_full_mailbox(public, db):
    quota = "mail_plugins = quota\nplugin {\nquota = count:q\nquota_vsizes = yes\n"
    quota += "quota_rule = *:messages=122\n}\n"
    with imap_server(public, quota, f"{BARE} UIDPLUS") as server:
        me = server.person()
        me.gets(SPAM), me.gets(HAM)
        for _ in range(2):
            assert "Quota" in visit(server).errors[0] and me.finds(SPAM) == ["INBOX"]
        me.client.select_folder("INBOX"), me.client.add_flags([2], [DELETED]), me.client.expunge()
        assert not visit(server).errors and me.finds(SPAM) == ["Junk"]
        assert learnt() == (60, 60) and len(list(Filter().history())) == 2


def test_folders_by_use_by_name_and_by_setting(public, db):
    with imap_server(public, SPECIAL_USE) as server:
        for user, junk in enumerate(["Müll & Co", "Courrier indésirable", "Ненужное"]):
            me = server.person(str(user), junk)
            me.gets(SPAM)
            if user == 2:
                assert "no Junk folder" in visit(server, user="2").errors[0]
                assert "there are" in visit(server, user="2", junk="Nope").errors[0]
            report = visit(server, user=str(user), junk=junk if user == 2 else None)
            assert me.finds(SPAM) == [junk]
            assert [name for _, name in report.learnt.folders] == [junk, "INBOX", "Früher", "Sent"]


def test_sent_gives_trusted_senders(server):
    me = server.person()
    me.gets(b"From: me@example.org\nTo: ada@example.net\n\nhello\n", "Sent", is_read=True)
    me.gets(b"From: ada@example.net\n" + SPAM.replace(b"From:", b"X-Was:"))
    assert not visit(server).moved
    assert "written to" in next(Filter().history()).reason


@pytest.mark.parametrize(("ignored", "ham"), [([], 50), (["Work"], 0)])
def test_gmails_all_mail_gives_only_what_is_archived(public, db, monkeypatch, ignored, ham):
    all_mail = SPECIAL_USE.replace("Müll & Co", "Früher").replace("Junk", "All")
    fetch = IMAPClient.fetch

    def with_labels(client, uids, items):
        if items != ["X-GM-LABELS"]:
            return fetch(client, uids, items)
        return {uid: {b"X-GM-LABELS": (b"\\Sent",) if uid <= 10 else (b"Work",)} for uid in uids}

    monkeypatch.setattr(IMAPClient, "fetch", with_labels)
    with imap_server(public, all_mail, f"{BARE} X-GM-EXT-1") as server:
        me = server.person()
        me.client.create_folder("Work"), me.gets(HAM, "Work", is_read=True, age_days=9)
        assert not visit(server, ignored=ignored).errors and learnt() == (60, ham)


def test_a_run_with_nothing_new_fetches_nothing(server, monkeypatch):
    me = server.person()
    me.gets(SPAM), me.gets(HAM), me.gets(STRANGE, is_read=True), visit(server)
    monkeypatch.delattr(IMAPClient, "fetch")
    assert not visit(server).errors


def test_a_message_that_the_server_refuses_holds_up_no_other(server, monkeypatch):
    server.person().gets(SPAM)
    fetch = IMAPClient.fetch

    def refusing(client, uids, items):
        if 7 in uids:
            raise IMAPClient.Error("fetch failed")
        return fetch(client, uids, items)

    monkeypatch.setattr(IMAPClient, "fetch", refusing)
    assert len(visit(server).moved) == 1 and learnt() == (59, 59)


def test_ways_to_connect(server):
    server.person()
    token = {"password_command": None, "token_command": f"echo {PASSWORD}"}
    for settings in ({"port": server.port}, {"port": server.port, "starttls": True}, token):
        assert not visit(server, **settings).errors
    for port in (server.port, server.tls_port):
        for settings in ({"ca_file": None}, {"host": "127.0.0.1"}):
            assert "certificate not trusted" in visit(server, port=port, **settings).errors[0]


def test_one_failing_account_stops_no_other_and_no_secret_shows(server, tmp_path, db):
    me = server.person()
    me.gets(SPAM)
    commands = ["echo hunter2", "echo hunter2 >&2; false", "true", f"echo {PASSWORD}"]
    path = config(tmp_path / "c", *(server.table(password_command=each) for each in commands))
    done = run("imap", "--config", path, status=3)
    assert me.finds(SPAM) == ["Junk"] and b"login failed: [AUTH" in done.stderr
    assert len(done.stderr.splitlines()) == 3 and b"hunter2" not in done.stderr + done.stdout
    assert not any(PASSWORD.encode() in each.read_bytes() for each in db.parent.iterdir())


@each_server
def test_runs_at_once_are_silent_and_double_nothing(server, tmp_path):
    me = server.person()
    visit(server), me.gets(SPAM)
    command = [SPAMNB, "imap", "--config", config(tmp_path / "c", server.table())]
    runs = [subprocess.Popen(command, stdout=-1, stderr=-2) for _ in range(3)]
    assert [(each.communicate()[0], each.returncode) for each in runs] == [(b"", 0)] * 3
    assert me.finds(SPAM) == ["Junk"]


@pytest.mark.parametrize("server", CAPABILITIES, indirect=True)
def test_watch_reconnects(server, tmp_path):
    me = server.person()
    with running(SPAMNB, "imap", "--watch", "--config", config(tmp_path / "c", server.table())):
        for number in range(3):
            me.gets(spam := new_spam(number))
            wait_for(lambda spam=spam: me.finds(spam) == ["Junk"])
            if number == 1:
                run("-c", server.folder / "conf", "kick", "me", program="doveadm")
                me.client = server.client()


@pytest.mark.parametrize(
    "change",
    [{"port": "993"}, {"pasword_command": "x"}, {"token_command": "x"}, {"archives": [1]}],
)
def test_bad_settings(change):
    with pytest.raises(SettingsError, match="imap"):
        Filter(":memory:", imap=[{"host": "h", "user": "u", "password_command": "x"} | change])


def test_a_keyword_from_before_a_drag_decides_nothing(server, db):
    me = server.person()
    me.gets(new_spam(1), "Junk", age_days=20, flags=["NonJunk"]), visit(server)
    me.gets(new_spam(2), "Junk", flags=["NonJunk"]), me.gets(HAM, flags=["$Junk"])
    assert not visit(server).moved and not decisions(db) and learnt()[1] == 60


def test_a_second_copy_of_one_delivery_is_no_rescue(server, db):
    me = server.person()
    visit(server), me.gets(SPAM), visit(server)
    me.client.select_folder("Junk", readonly=True)
    (facts,) = me.client.fetch(me.client.search()[-1:], ["INTERNALDATE", "BODY.PEEK[]"]).values()
    me.client.append("Früher", facts[b"BODY[]"], [], facts[b"INTERNALDATE"])
    assert not visit(server).errors and not decisions(db)


def test_undo_leaves_what_a_person_has_confirmed(server):
    me = server.person()
    me.gets(SPAM), visit(server), me.tags(SPAM, "Junk", "$Junk")
    assert not visit(server, undo=True).put_back and me.finds(SPAM) == ["Junk"]


@pytest.mark.parametrize("folder", ["Not Spam", "Spam Training.Good", "Spam Mark as good"])
def test_a_rescue_to_a_folder_that_is_not_followed_teaches_no_spam(server, folder):
    me = server.person()
    me.client.create_folder(folder), me.gets(SPAM), visit(server), me.drags(SPAM, "Junk", folder)
    assert not visit(server).errors and learnt() == (60, 60)


def test_accounts_keep_what_they_have_seen_apart(server, db, monkeypatch):
    me, you, now = server.person(), server.person("you"), time.time()

    def visit_both(day):
        monkeypatch.setattr(time, "time", lambda: now + day * DAY)
        with Filter(imap=[server.table("me"), server.table("you")]) as spamnb:
            assert not any(each.errors for each in spamnb.imap())

    me.gets(DOUBTFUL), you.gets(DOUBTFUL), you.gets(HAM, is_read=True, age_days=20), visit_both(0)
    you.deletes(DOUBTFUL, "INBOX"), visit_both(1)
    assert learnt() == (60, 61)
    you.drags(HAM, "INBOX", "Junk"), visit_both(40)
    assert learnt() == (61, 61) and decisions(db) == [(1,)]


@pytest.mark.parametrize(
    ("flags", "is_learnt"), [([], True), (["\\Answered"], False), (["\\Flagged"], False)]
)
@each_server
def test_flags_count_that_were_set_just_before_deleting(server, flags, is_learnt):
    me = server.person()
    me.gets(DOUBTFUL), visit(server)
    me.tags(DOUBTFUL, "INBOX", SEEN, *flags), me.drags(DOUBTFUL, "INBOX", "Trash")
    assert not visit(server).errors and learnt() == (60 + is_learnt, 60)


def test_old_mail_and_drafts_in_trash_teach_nothing(server):
    me = server.person()
    me.gets(b"From: s0@example.com\nTo: you@example.com\n\nhi\n", "Sent"), visit(server)
    me.gets(new_spam(0), "Trash"), me.gets(new_spam(1), "Trash", age_days=9)
    me.gets(new_spam(2), "Trash", age_days=99)
    assert not visit(server).errors and learnt() == (60, 60)
    me.gets(new_spam(3), "Trash")
    assert not visit(server).errors and learnt() == (61, 60)


def test_filing_in_an_ignored_folder_is_no_deletion(server):
    me = server.person()
    me.client.create_folder("Lists"), me.gets(HAM, "Lists", age_days=30), me.gets(DOUBTFUL)
    visit(server, ignored=["lists", "Gone"]), me.drags(DOUBTFUL, "INBOX", "Lists")
    assert not visit(server, ignored=["Lists", "Gone"]).errors and learnt() == (60, 60)


@pytest.mark.parametrize("folder", ["Junk", "Unsure"])
def test_renaming_a_folder_rescues_nothing(server, db, monkeypatch, folder):
    me, later = server.person(), time.time() + 20 * DAY
    for number in range(3):
        me.gets(DOUBTFUL.replace(b"new@", b"n%d@" % number))
    visit(server, unsure="Unsure"), visit(server, unsure="Unsure")
    me.client.rename_folder(folder, "Other"), me.client.create_folder(folder)
    assert not visit(server, unsure="Unsure").errors and learnt() == (60, 60)
    monkeypatch.setattr(time, "time", lambda: later)
    assert not visit(server, unsure="Unsure").errors and learnt()[1] == 60 and not decisions(db)


def test_a_rescue_into_a_new_folder_counts(server, db):
    me = server.person()
    me.gets(SPAM), visit(server), visit(server)
    me.client.create_folder("Shops"), me.drags(SPAM, "Junk", "Shops")
    me.client.delete_messages(me.client.search()), me.client.expunge()  # the rest of Junk
    assert not visit(server).errors and decisions(db) == [(0,)]


def test_a_rescue_into_another_account(server, db):
    me, other = server.person(), server.person("other")
    me.gets(SPAM), visit(server), visit(server, user="other")
    ((_, _, flags),) = [each for each in me.has("Junk") if each[1] == SPAM]
    other.gets(SPAM, flags=flags), me.deletes(SPAM, "Junk")
    visit(server), visit(server, user="other")
    assert decisions(db) == [(0,)] and other.finds(SPAM) == ["INBOX"]


def test_undeleted_mail_stays_in_the_inbox(server):
    me = server.person()
    visit(server), me.gets(SPAM, "Trash"), visit(server), me.drags(SPAM, "Trash", "INBOX")
    assert not visit(server).moved and me.finds(SPAM) == ["INBOX"]


def test_trashing_mail_that_another_account_keeps_teaches_nothing(server):
    me, other = server.person(), server.person("other")
    me.gets(DOUBTFUL), other.gets(DOUBTFUL, "Früher"), visit(server), visit(server, user="other")
    me.drags(DOUBTFUL, "INBOX", "Trash")
    assert not visit(server).errors and learnt()[0] == 60
