"""`spamnb imap` against the ways of other servers, which a relay before Dovecot imitates."""

import itertools
import json
import re
import signal
import subprocess
import time
import zlib

import pytest
from helpers import DAY, HAM, PATIENCE, SPAM, SPAMNB, needs, run, running, sql, wait_for, write
from imap_server import BARE, config, imap_server, learnt, visit
from recipes import PASSWORD
from relay import relay, to_port
from synthetic import message

from spamnb import Filter

without_move = pytest.mark.parametrize("server", [f"{BARE} UIDPLUS"], indirect=True)


@pytest.fixture
def server(request, public, db):
    with imap_server(public, capabilities=getattr(request, "param", None)) as it:
        yield it


@pytest.fixture
def front(server):
    with relay(server.folder, to_port(server.port)) as it:
        it.visit = lambda **settings: visit(server, port=it.port, **settings)
        yield it


def answering(pattern, answer):
    return lambda tag, command: (
        b"%b %b\r\n" % (tag, answer) if re.search(pattern, command) else None
    )


def renumber(server, folder):
    update = ["mailbox", "update", "-u", "me", "--uid-validity", "77", folder]
    run("-c", server.folder / "conf", *update, program="doveadm")


EDITS = {
    "no UIDNEXT": (rb"\* OK \[UIDNEXT.*\n", b""),
    "no COPYUID": (rb"\[COPYUID[^]]*\]", b""),
    "no keywords": (rb" \\\*\)", b")"),
    "an empty STATUS": (rb"(\* STATUS \S+) \(.*\)", rb"\1 ()"),
    "no STATUS": (rb"\* STATUS.*\n", b""),
    "a short NAMESPACE": (rb"(\* NAMESPACE .*) NIL NIL", rb"\1"),
    "a broken NAMESPACE": (rb"\* NAMESPACE .*\r", b'* NAMESPACE (("")\r'),
    "a name with a tab": (rb"\* LIST.*INBOX\r\n", b'\\g<0>* LIST () "." Old\tnotes\r\n'),
    "a name as a literal": (rb'(\* LIST.*") Junk', b"\\1 {4}\r\nJunk"),
    "a split SEARCH": (rb"\* SEARCH (\d+) ", b"* SEARCH \\1\r\n* SEARCH "),
}


@pytest.mark.parametrize("name", EDITS)
def test_odd_replies(server, front, name):
    me = server.person()
    front.on_reply = lambda line: re.sub(*EDITS[name], line)
    me.gets(SPAM)
    assert len(front.visit().moved) == 1 and not front.visit().errors and learnt() == (60, 60)
    me.drags(SPAM, "Junk", "INBOX")
    assert not front.visit().moved and learnt() == (60, 61)


@pytest.mark.parametrize("name", [b"Q&A", b"[old"])
def test_folders_with_odd_names_are_read(server, front, name):
    me = server.person()
    me.client.create_folder("Odd"), me.gets(HAM, "Odd", age_days=20)
    front.on_reply = lambda line: line.replace(b" Odd", b" " + name)
    pass_on = front._pass
    front._pass = lambda line, *rest: pass_on(line.replace(b'"%b"' % name, b"Odd"), *rest)
    assert not front.visit().errors and learnt() == (60, 61)


def test_a_server_that_needs_id_and_refuses_plain(server, front):
    def on_command(tag, command):
        is_refused = command.startswith(b"AUTHENTICATE") or (
            command.startswith(b"EXAMINE") and not front.sent(b"^ID")
        )
        return tag + b" NO unsafe login\r\n" if is_refused else None

    server.person()
    front.on_command = on_command
    assert not front.visit().errors and learnt() == (60, 60)


def test_public_folders_and_calendars_are_not_ham(server, front):
    me = server.person(junk="INBOX.Junk")
    notice = b"Subject: Retrieval using the IMAP4 protocol failed for the following message: 4\n\nx"
    me.client.create_folder("INBOX.Kalender"), me.gets(notice, "INBOX.Kalender", age_days=20)
    namespaces = b'* NAMESPACE (("INBOX." ".")) (("user." ".")) (("" "."))\r\n'
    front.on_reply = lambda line: namespaces if line.startswith(b"* NAMESPACE") else line
    assert not front.visit().errors and learnt() == (60, 0)


@pytest.mark.parametrize("answer", [b"BAD Request is throttled.", b"NO [LIMIT] later"])
def test_throttling_ends_the_run_with_an_error(server, front, answer):
    server.person()
    front.on_command = answering(rb"BODY\.PEEK", answer)
    assert answer.split()[-1].decode() in front.visit().errors[0]
    assert len(front.sent(b"PEEK")) <= (1 if answer.startswith(b"BAD") else 41)
    front.on_command = answering(b"^$", b"")
    assert not front.visit().errors and learnt() == (60, 60)


def test_each_message_is_fetched_once_and_only_as_far_as_needed(server, front, monkeypatch):
    me, replies = server.person(), []
    front.on_reply = lambda line: replies.append(line) or line
    me.gets(SPAM), me.gets(HAM), me.gets(message("ham", 1001) + (b"x" * 70 + b"\n") * 100_000)
    me.gets(b"From: me@example.org\nTo: a@example.com\n\nonlysent\n", "Sent")
    assert len(front.visit().moved) == 1
    me.tags(HAM, "INBOX", "\\Seen"), front.visit()
    later = time.time() + 20 * DAY
    monkeypatch.setattr(time, "time", lambda: later)
    assert not front.visit().errors and learnt() == (61, 62)
    bodies = re.findall(rb"only\w+", b"".join(replies))
    assert len(bodies) == len(set(bodies)) == 123 and front.downloaded < 1_500_000


def test_older_mail_waits_for_the_next_days_budget(server, front, monkeypatch):
    me = server.person()
    for number in range(20):
        me.gets(message("ham", 1000 + number) + b"x \n" * 100_000, "Früher", age_days=20)
    me.gets(SPAM, "Trash")
    for _ in range(5):
        assert not front.visit(daily_megabytes=5).errors
    assert front.downloaded < 5_500_000 and learnt()[0] == 60 and learnt()[1] < 20
    me.gets(HAM, flags=["\\Answered"]), me.gets(SPAM, "Junk")
    assert front.visit(daily_megabytes=5).learnt.new == 2
    later = time.time() + 1.1 * DAY
    monkeypatch.setattr(time, "time", lambda: later)
    assert not front.visit(daily_megabytes=50).errors and learnt() == (61, 81)


def test_160000_sparse_uids(server, front):
    def on_command(tag, command):
        if re.match(rb"UID FETCH 1:\* \(FLAGS", command) and b"Big" in front.sent(b"^EXAMINE")[-1]:
            lines = (
                b"* %d FETCH (UID %d FLAGS (\\Deleted))\r\n" % (n, n * 9001)
                for n in range(1, 160_001)
            )
            return b"".join(lines) + tag + b" OK done\r\n"
        return None

    me = server.person()
    me.client.create_folder("Big"), me.gets(HAM, "Big")
    front.on_command = on_command
    assert not front.visit(newest=0).errors and learnt() == (60, 60)


@without_move
def test_a_refused_read_back_copies_nothing_again(server, front):
    def on_command(tag, command):
        is_in_junk = b"Junk" in b"".join(front.sent(b"^EXAMINE|^SELECT")[-1:])
        return tag + b" NO not now\r\n" if is_in_junk and b"PEEK" in command else None

    me = server.person()
    front.visit(), me.gets(SPAM)
    front.on_command = on_command
    for _ in range(3):
        assert front.visit().errors and sorted(me.finds(SPAM)) == ["INBOX", "Junk"]
    front.on_command = answering(b"^$", b"")
    assert not front.visit().errors and me.finds(SPAM) == ["Junk"] and learnt() == (60, 60)


def dropping_at(pattern):
    def hook(*words):
        if re.search(pattern, words[-1]):
            raise ConnectionError
        return words[0] if len(words) == 1 else None

    return hook


@without_move
@pytest.mark.parametrize("folder", ["INBOX", "Junk"])
def test_an_interrupted_copy_and_then_new_uids(server, front, folder):
    me = server.person()
    front.visit(), me.gets(SPAM)
    front.on_reply = dropping_at(b"COPYUID")
    assert front.visit().errors
    renumber(server, folder)
    assert not front.visit().errors and me.finds(SPAM) == ["Junk"] and learnt() == (60, 60)


@pytest.mark.parametrize("server", [None, f"{BARE} UIDPLUS"], indirect=True)
def test_another_delivery_is_not_taken_for_the_copy(server, front):
    me, ours, other = server.person(), b"Received: by a\n" + SPAM, b"Received: by b\n" + SPAM
    front.visit(), me.gets(ours)
    front.on_command = dropping_at(b"^UID (MOVE|COPY)")
    assert front.visit().errors
    me.gets(other, "Junk")
    front.on_command = answering(b"^$", b"")
    assert not front.visit().errors and me.finds(ours) == me.finds(other) == ["Junk"]


def test_a_move_that_never_happened_is_not_believed(server, front, db):
    me = server.person()
    front.visit(), me.gets(SPAM)
    front.on_command = dropping_at(b"^UID MOVE")
    assert front.visit().errors
    me.drags(SPAM, "INBOX", "Früher")
    front.on_command = answering(b"^$", b"")
    assert not front.visit().errors and me.finds(SPAM) == ["Früher"] and learnt() == (60, 60)


@without_move
def test_the_first_copy_after_format_2_is_found(server, db):
    me = server.person()
    visit(server)
    for place, cursor in sql(db, "SELECT id, cursor FROM places"):
        now = json.loads(zlib.decompress(cursor))
        old = [[], now["validity"], now["top"] + 1, now["newest"], now["floor"]]
        written = zlib.compress(json.dumps(old).encode()).hex()
        sql(db, f"UPDATE places SET cursor = x'{written}' WHERE id = {place}")
    me.gets(SPAM)
    assert len(visit(server).moved) == 1 and me.finds(SPAM) == ["Junk"]


def test_a_server_that_trickles_holds_up_no_other(server, front, monkeypatch):
    def trickle(tag, command):
        while command.startswith(b"LIST"):
            yield b"*"
            time.sleep(0.1)

    me = server.person("other")
    me.gets(SPAM)
    front.on_command = lambda tag, command: trickle(tag, command) if b"LIST" in command else None
    monkeypatch.setattr("spamnb.jobs.imap.run._TURN_SECONDS", 1)
    tables = [server.table(port=front.port), server.table("other")]
    with running(SPAMNB, "imap", "--config", config(server.folder / "c", *tables)):
        wait_for(lambda: me.finds(SPAM) == ["Junk"])
        assert "another run" in front.visit().errors[0]
    monkeypatch.setattr("spamnb.sources.imap.client.COMMAND_SECONDS", 3)
    assert "no whole answer" in front.visit().errors[0]


def test_a_wrong_password_is_not_tried_for_ever(server, front):
    server.person()
    for _ in range(6):
        assert "login failed" in front.visit(password_command="echo wrong").errors[0]
    spamnb = Filter(imap=[server.table(port=front.port)])
    assert len(front.sent(b"^LOGIN")) == 3 and "login failed" in spamnb.status().problems[0]
    assert not front.visit().errors and "login" not in "".join(spamnb.status().problems)


def test_a_password_command_may_leave_a_child_running(server, tmp_path):
    server.person()
    command = f"(while [ ! -e {tmp_path}/end ]; do sleep 0.1; done) & echo {PASSWORD}"
    try:
        assert not visit(server, password_command=command).errors
    finally:
        write(tmp_path / "end", b"")


def test_an_authority_made_with_plain_openssl(server, tmp_path):
    script = """
        key="-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
        openssl req -x509 $key -subj /CN=Home -keyout ca.key -out ca
        openssl req $key -subj /CN=localhost -keyout key |
            openssl x509 -req -CA ca -CAkey ca.key -out cert"""
    needs("openssl"), run("-ec", script, program="sh", cwd=tmp_path), server.person()
    with relay(tmp_path, to_port(server.port)) as front:
        assert not visit(server, port=front.port, ca_file=f"{tmp_path}/ca").errors
        assert "ca_file" in visit(server, port=front.port).errors[0]
        other_name = visit(server, host="127.0.0.1", port=front.port, ca_file=f"{tmp_path}/ca")
        assert "mismatch" in other_name.errors[0] and "ca_file" not in other_name.errors[0]


def test_watch_takes_news_before_the_go_ahead_and_stops_cleanly(server, front, tmp_path):
    me, numbers = server.person(), itertools.count()
    front.on_reply = lambda line: b"* OK still here\r\n" * line.startswith(b"+ idling") + line
    command = [
        SPAMNB,
        "imap",
        "--watch",
        "--config",
        config(tmp_path / "c", server.table(port=front.port)),
    ]
    with running(*command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        for _ in range(2):
            wait_for(lambda: front.commands[-1:] == [b"IDLE"])
            me.gets(spam := SPAM + b"%d" % next(numbers))
            wait_for(lambda spam=spam: me.finds(spam) == ["Junk"])
        wait_for(lambda: front.commands[-1:] == [b"IDLE"])
        process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE) == 0 and process.stderr.read() == b""
    assert front.commands[-1] == b"LOGOUT" and len(front.sent(b"^LOGIN")) == 1
