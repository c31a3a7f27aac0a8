"""`review`, the digest, ids, and `allow` and `block`."""

import email.policy
import io
import re

import pytest
from helpers import DOUBTFUL, HAM, SPAM, counts, json_lines, maildir, run, sql, write
from imap_server import config, imap_server, learnt, visit
from synthetic import messages
from terminal import in_terminal

from spamnb import Filter

KEYS = "[q]uit"
HOSTILE = (
    b"From: other@example.com\nTo: reader@example.net\nMessage-ID: <1@example.com>\n"
    b"Subject: =?utf-8?q?=1B[2J_see_http://x.example/a_or_y.example=0ABcc:_z@example.com?=\n\n"
    b"\x1b]0;title\x07 word1 word3 offer1 offer2 offer4\n"
)


@pytest.fixture
def server(public, db, tmp_path):
    with imap_server(public) as it:
        config(tmp_path / "home/.config/spamnb/config.toml", it.table(unsure="Unsure"))
        yield it


def decided(db):
    return dict(sql(db, "SELECT sender, is_spam FROM messages WHERE origin = 'hand'"))


def test_one_key_puts_a_message_right(server, db):
    me = server.person()
    me.gets(DOUBTFUL), me.gets(HOSTILE), me.gets(SPAM), me.gets(HAM), run("imap")
    assert me.finds(DOUBTFUL) == me.finds(HOSTILE) == ["Unsure"]
    with in_terminal("review") as terminal:
        terminal.presses(KEYS, "k"), terminal.presses(KEYS, "k"), terminal.presses(KEYS, "q")
    assert "\x1b" not in terminal.shown and "\x07" not in terminal.shown and not decided(db)
    assert "Opens    word1 word2 offer1" in terminal.shown and "like spam in its" in terminal.shown

    def right_key(screen):
        return "g" if "new@example.com" in screen else "s"

    with in_terminal("review") as terminal:
        first = terminal.presses(KEYS, "s")
        terminal.presses(KEYS, "u")
        assert terminal.presses(KEYS, right_key(first)).endswith(first)
        terminal.presses(KEYS, "s" if right_key(first) == "g" else "g")
        terminal.presses(KEYS, "q")
    for _ in range(2):
        assert (me.finds(DOUBTFUL), me.finds(HOSTILE)) == (["INBOX"], ["Junk"])
        assert decided(db) == {"new@example.com": 0, "other@example.com": 1}
        run("imap")
    assert not re.search(rb"(new|other)@example", run("review").stdout)


def test_spam_among_saved_ham_is_asked_about(spamnb, tmp_path):
    inbox = maildir(tmp_path / "Maildir", [*messages("ham", 60), SPAM])
    spamnb.retrain(maildir(inbox / ".Junk", messages("spam", 60)), inbox)
    (question,) = (each for each in spamnb.review() if "like spam" in each.why)
    assert question.message == SPAM
    assert spamnb.answer([(question, "spam")]) == [] and counts(spamnb) == (61, 60)
    spamnb.retrain(inbox / ".Junk", inbox)
    assert counts(spamnb) == (61, 60) and SPAM not in [each.message for each in spamnb.review()]


def test_an_id_finds_its_message_on_the_server(server, db):
    me = server.person()
    me.gets(HOSTILE), run("imap")
    (entry,) = json_lines("history")
    assert entry["account"].startswith("me at local") and entry["message_id"] == "<1@example.com>"
    assert entry["action"] == "moved to Unsure" and entry["id"].encode() in run("history").stdout
    assert b"offer4" in run("explain", "--id", entry["id"]).stdout
    me.drags(HOSTILE, "Unsure", "Trash")
    for label in ("spam", "ham"):
        run("train", f"--{label}", "--id", entry["id"])
        assert decided(db) == {"other@example.com": label == "spam"}
    me.deletes(HOSTILE, "Trash")
    assert b"no longer in" in run("explain", "--id", entry["id"], status=3).stderr
    assert b"no message has" in run("explain", "--id", "' OR 1 --", status=3).stderr


def test_an_id_finds_its_message_in_a_folder(spamnb, db, tmp_path):
    inbox = maildir(tmp_path / "Maildir", messages("ham", 60))
    spamnb.retrain(maildir(inbox / ".Junk", messages("spam", 60)), inbox)
    write(inbox / "new/1", run("filter", input=DOUBTFUL).stdout)
    (entry,) = json_lines("history")
    run("train", "--id", entry["id"], "--spam")
    assert decided(db) == {"new@example.com": 1}


def test_the_digest_holds_no_link_and_is_never_learnt(trained, tmp_path):
    write(tmp_path / "home/.config/spamnb/config.toml", b"spam_cutoff = 0.6")
    run("filter", input=HOSTILE), run("filter", input=HAM)
    digest = run("status", "--mail", "--to", "me@example.net").stdout
    parsed = email.message_from_bytes(digest, policy=email.policy.default)
    text = parsed.get_content()
    assert parsed["To"] == "me@example.net" and "Bcc" not in parsed
    assert "1 messages Spam" in text and "other at example" in text
    assert not re.search(r"http|//|\w\.example|@|\x1b", text)
    trained.block("example.net")
    delivered = run("filter", input=b"Received: by mx.example.net\n" + digest).stdout
    assert b"X-Spamnb: Ham" in delivered
    trained.learn(delivered, "spam"), trained.train([], maildir(tmp_path / "in", [delivered]))
    trained.retrain([], tmp_path / "in")
    assert counts(trained) == (60, 60)
    assert trained.classify(digest + b"offer1\n").verdict == "spam"


def test_imap_delivers_a_digest_once(server):
    me = server.person()
    me.gets(DOUBTFUL)
    for _ in range(3):
        assert not visit(server, unsure="Unsure", digest_days=7).errors
    ((_, digest, _),) = me.has("INBOX")
    assert b"new at example" in digest and learnt() == (60, 60) and len(json_lines("history")) == 1


def test_the_later_of_allow_and_block_holds(trained, tmp_path):
    write(tmp_path / "home/.config/spamnb/config.toml", b'block = ["new@example.com", "a.example"]')
    for command, verdict in [("allow", "ham"), ("block", "spam"), ("allow", "ham")]:
        run(command, "New@example.com")
        assert (
            trained.classify(DOUBTFUL).verdict
            == json_lines("classify", input=DOUBTFUL, status=None)[0]["verdict"]
            == verdict
        )
    assert (run("allow").stdout, run("block").stdout) == (b"new@example.com\n", b"a.example\n")
    trained.export(exported := io.StringIO())
    with Filter(":memory:") as copy:
        copy.import_(io.StringIO(exported.getvalue()))
        assert copy.allow() == ["new@example.com"]
    run("allow", "--remove", "new@example.com")
    assert run("allow").stdout == b"" and Filter().classify(DOUBTFUL).verdict == "spam"
    assert b"config.toml" in run("block", "--remove", "a.example", status=3).stderr
    assert b"addresses and domains" in run("block", "a b", status=3).stderr


def test_block_takes_a_sender_as_shown_and_refuses_slips(db):
    run("block", "Ada <ada@example.org>", ".top")
    assert b"give .com" in run("block", "com", status=3).stderr
    run("block", "mailto:z@example.org", status=3)
    assert run("block").stdout == b"ada@example.org\ntop\n"
    run("block", "--remove", "top")
    assert run("block").stdout == b"ada@example.org\n"


def test_advice_fits_how_one_teaches(server):
    server.person(), run("imap")
    said = run("status").stdout
    assert b"Drag spam to Junk" in said and b"spamnb train" not in said
