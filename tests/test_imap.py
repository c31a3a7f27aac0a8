"""`spamnb imap` against Dovecot."""

import itertools
import subprocess

import pytest
from helpers import HAM, SPAM, SPAMNB, STRANGE, counts, run, running, sql, wait_for
from imap_server import BARE, SPECIAL_USE, config, imap_server
from imapclient import DELETED, SEEN, IMAPClient
from recipes import PASSWORD
from synthetic import message

from spamnb import Filter, SettingsError

CAPABILITIES = {"all": None, "no MOVE": f"{BARE} UIDPLUS", "none": BARE}
each_server = pytest.mark.parametrize("server", CAPABILITIES, indirect=True)


@pytest.fixture
def server(request, public, db):
    with imap_server(public, capabilities=CAPABILITIES[getattr(request, "param", "all")]) as it:
        yield it


def visit(server, dry_run=False, **settings):
    with Filter(imap=[server.table(**settings)]) as spamnb:
        (report,) = spamnb.imap(dry_run=dry_run)
    return report


def learnt():
    with Filter() as spamnb:
        assert spamnb.check() == []
        return counts(spamnb)


@each_server
def test_weeks_in_a_mailbox(server, db):
    me, read_spam, marked = server.person(), message("spam", 1001), message("ham", 1002)
    me.gets(SPAM), me.gets(HAM), me.gets(read_spam, is_read=True), me.gets(marked, flags=[DELETED])
    before = me.has("INBOX")
    assert len(visit(server, dry_run=True).moved) == 1 and me.has("INBOX") == before
    assert len(visit(server).moved) == 1
    assert [me.finds(each) for each in (SPAM, HAM, read_spam)] == [["Junk"], ["INBOX"], ["INBOX"]]
    assert me.has("INBOX")[-3:] == before[1:] and me.has("Junk")[-1][1:] == (SPAM, set())
    assert not visit(server).moved and learnt() == (60, 60)
    assert sorted(each.verdict for each in Filter().history()) == ["ham", "spam"]

    me.drags(SPAM, "Junk", "INBOX")
    for _ in range(2):
        assert not visit(server).moved and learnt() == (60, 61)
    assert me.finds(SPAM) == ["INBOX"]
    me.drags(HAM, "INBOX", "Trash"), me.drags(read_spam, "INBOX", "Junk")
    assert not visit(server).errors and learnt() == (61, 61)
    assert sql(db, "SELECT count(*) FROM messages WHERE origin = 'hand'") == [(2,)]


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
    assert not visit(server, archives=[]).moved and len(visit(server).moved) == 1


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
        me.gets(spam := message("spam", 2000 + fatal))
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
    assert fatal > 10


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


def test_gmails_all_mail_gives_only_what_is_archived(public, db, monkeypatch):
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
        assert not visit(server).errors and learnt() == (60, 50)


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
    assert me.finds(SPAM) == ["Junk"] and not done.stdout and b"login failed" in done.stderr
    assert len(done.stderr.splitlines()) == 3 and b"hunter2" not in done.stderr
    assert not any(PASSWORD.encode() in each.read_bytes() for each in db.parent.iterdir())


@each_server
def test_runs_at_once_are_silent_and_double_nothing(server, tmp_path):
    me = server.person()
    me.gets(SPAM)
    command = [SPAMNB, "imap", "--config", config(tmp_path / "c", server.table())]
    runs = [subprocess.Popen(command, stdout=-1, stderr=-2) for _ in range(3)]
    assert [(each.communicate()[0], each.returncode) for each in runs] == [(b"", 0)] * 3
    assert me.finds(SPAM) == ["Junk"]


@each_server
def test_watch_reconnects(server, tmp_path):
    me = server.person()
    with running(SPAMNB, "imap", "--watch", "--config", config(tmp_path / "c", server.table())):
        for number in range(3):
            me.gets(spam := message("spam", 3000 + number))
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
