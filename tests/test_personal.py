"""Personal stores in a server: aliases, several recipients, outgoing mail, and the whole site."""

import os
import shutil

import pytest
from helpers import (
    HAM,
    READER,
    SPAM,
    SPAMNB,
    counts,
    json_lines,
    needs,
    run,
    running,
    wait_for,
    write,
)
from milter_client import submit
from synthetic import message

from spamnb import Filter, StoreError

DIFFER = 'Unsure; probability=0.500000; reason="the verdict differs between recipients"'
ALIASES = b"""\
# A comment: ada
Postmaster: root
root:  ada
team: ada,
   bo@example.net
ada: \\ada, ada@elsewhere.example
loop: again
again: loop
list: "|/usr/bin/list post", :include:/etc/members
"""
VIRTUAL = b"""\
info@example.com  ada+info@example.net
@example.com      bo
@old.example      @example.net
"""


@pytest.fixture
def milter(trained, serve, public):
    """ada has rescued SPAM. Starts a milter, and gives a function that sends to it."""
    trained.for_user("ada").learn(SPAM, "ham")
    write(public / "aliases", ALIASES), write(public / "virtual", VIRTUAL)
    settings = b'local_domains = ["example.net"]\naliases = ["aliases", "virtual"]'
    config = write(public / "config", settings)

    def start(*options):
        serve("--milter-socket", public / "m", "--config", config, *options)
        return lambda *arguments, **more: submit(public / "m", *arguments, **more)

    return start


def verdicts_by_user():
    return sorted((each.user or "", each.verdict) for each in Filter().history(all_users=True))


ADA, BO = ("ada", "ham"), ("bo@example.net", "spam")


@pytest.mark.parametrize(
    ("recipients", "header", "recorded"),
    [
        (["Ada+x@old.example"], "Ham", [ADA]),
        (["POSTMASTER@example.net"], "Ham", [ADA]),
        (["team@example.net", "bo@example.net"], DIFFER, [ADA, BO]),
        (["anyone@example.com"], "Spam", [("bo", "spam")]),
        (["bo@example.net", "cy@example.net"], "Spam", [BO, ("cy@example.net", "spam")]),
        (["root@other.example"], "Spam", [("root@other.example", "spam")]),
        (["loop@example.net"], "Spam", [("", "spam")]),
        (["list@example.net", "../x@example.net"], "Spam", [("", "spam")]),
    ],
)
def test_aliases_and_several_recipients(milter, recipients, header, recorded):
    assert milter("--per-user")(SPAM, *recipients).startswith(header)
    assert verdicts_by_user() == recorded


def test_aliases_are_read_again_and_outlive_their_file(milter, public):
    send = milter("--per-user")
    assert send(SPAM, "new@example.net").startswith("Spam")
    write(public / "aliases", b"new: ada\n")
    assert send(SPAM, "new@example.net").startswith("Ham")
    (public / "aliases").unlink()
    assert send(SPAM, "info@example.com").startswith("Ham")
    said = run("serve", "--config", public / "config", status=3).stderr
    assert b"aliases" in said and b"Traceback" not in said


def test_mail_is_rejected_only_if_everybody_agrees(milter, public):
    send = milter("--per-user", "--reject-cutoff", "0.99")
    many = [f"p{number}@example.net" for number in range(300)]
    assert send(SPAM, *many, "ada@example.net") == DIFFER
    assert send(SPAM, *many) == "rejected"
    assert len(verdicts_by_user()) == 601


def test_delivery_gives_each_their_own_verdict_and_one_entry(milter, public):
    header = milter("--per-user")(SPAM, "ada@example.net", "bo@example.net")
    stamped = f"X-Spamnb: {header}\nX-Spam-Status: No, tests=SPAMNB_UNSURE\n".encode() + SPAM
    for user, verdict in (ADA, BO):
        delivered = run("filter", "--user", user, input=stamped).stdout
        assert delivered.lower().startswith(f"x-spamnb: {verdict}".encode())
    assert verdicts_by_user() == [ADA, BO]


def from_address(address, number):
    _, _, rest = message("spam", number).partition(b"\nTo:")
    return f"From: {address}\nTo:".encode() + rest


def test_outgoing_mail_teaches_only_its_author(milter, trained, public):
    send = milter("--per-user")
    letter = b"From: bo@example.net\nTo: x@a.example\n\nhello\n"
    assert (
        send(letter, "x@a.example", "blind@a.example", login="bo", sender="ada@example.net") is None
    )
    send(b"Auto-Submitted: auto-replied\n" + letter, "spammer@a.example", login="bo")
    send(letter, "bounced@a.example", sender="bo@example.net")
    for number, (sender, is_trusted) in enumerate(
        [("x", True), ("blind", True), ("spammer", False), ("bounced", False)], 700
    ):
        answer = from_address(f"{sender}@a.example", number)
        assert ("written to them" in send(answer, "bo@example.net")) == is_trusted
        assert not send(answer, "ada@example.net").startswith("Ham")
        assert "written" not in send(answer, "ada@example.net", "bo@example.net")
    assert trained.classify(from_address("x@a.example", 1)).verdict == "spam"


def test_an_account_writes_from_the_store_that_its_address_has(milter, trained):
    trained.for_user("cy@example.net").learn(HAM, "ham")
    send = milter("--per-user")
    send(b"From: cy@example.net\n\nhello\n", "x@a.example", login="cy", sender="cy@example.net")
    assert "written to them" in send(from_address("x@a.example", 700), "cy@example.net")


def test_without_personal_stores_nobody_becomes_trusted(milter):
    send = milter()
    send(b"From: bo@example.net\n\nhello\n", "x@a.example", login="bo")
    assert send(from_address("x@a.example", 700), "bo@example.net").startswith("Spam")


def test_spamc_teaches_the_site_only_when_told_to(trained, serve, db):
    server = serve("--per-user", "--allow-learning")

    def teach(*options):
        command = ("-U", server.socket, "-L", "spam", *options)
        return run(*command, program=needs("spamc"), input=SPAM, status=None)

    slip = teach()
    assert slip.returncode and b"success" not in slip.stdout and not (db.parent / "users").exists()
    assert "-u @shared" in server.log.read_text() and counts(trained) == (60, 60)
    assert b"success" in teach("-u", "@shared").stdout and counts(trained) == (61, 60)
    assert b"success" in teach("-u", "ada").stdout and counts(trained) == (61, 60)


@pytest.mark.parametrize(
    ("user", "recipient"),
    [("x@example.com", "bo@example.net"), ("cy", "cy@example.net"), ("dee@example.net", "dee")],
)
def test_a_lesson_reaches_the_store_that_the_milter_uses(milter, trained, public, user, recipient):
    for name in ("cy@example.net", "dee"):
        trained.for_user(name).learn(HAM, "ham")
    send = milter("--per-user", "--allow-learning")
    lesson = ("-U", public / "spamnb.sock", "-L", "ham", "-u", user)
    run(*lesson, program=needs("spamc"), input=SPAM)
    assert send(SPAM, recipient).startswith("Ham")


def test_a_store_is_found_whatever_the_case_of_its_name(milter, trained):
    send = milter("--per-user")
    for name, recipient in (("Cy", "cy@example.net"), ("Dee@Other.example", "DEE@other.example")):
        assert send(SPAM, recipient).startswith("Spam")
        trained.for_user(name).learn(SPAM, "ham")
        wait_for(lambda it=recipient: send(SPAM, it).startswith("Ham"))
        assert (name, "ham") in verdicts_by_user()


@pytest.mark.parametrize("user", ["Ada", "Cy@Other.example", "cy+shop@other.example"])
def test_another_spelling_of_a_name_starts_no_second_store(milter, trained, public, db, user):
    trained.for_user("cy@other.example").learn(HAM, "ham")
    milter("--per-user", "--allow-learning")
    lesson = ("-U", public / "spamnb.sock", "-L", "spam", "-u", user)
    assert b"success" in run(*lesson, program=needs("spamc"), input=SPAM).stdout
    assert {each.stem for each in db.parent.glob("users/*.db")} == {"ada", "cy@other.example"}


def test_whom_people_write_to_waits_for_the_primary(milter, trained, public):
    send = milter("--per-user", "--primary", public / "primary")
    for name, lines in (("x", 1), ("y", 9000), ("z", 1)):
        send(b"From: bo@example.net\n\n" + b"hello\n" * lines, f"{name}@a.example", login="bo")
    options = ("--per-user", "--allow-learning", "--config", public / "config")
    with running(SPAMNB, "serve", "--socket", public / "primary", *options):
        for name in "xyz":
            answer = from_address(f"{name}@a.example", 700)
            wait_for(lambda it=answer: "written to them" in send(it, "bo"))


def test_a_person_keeps_one_history_until_they_have_a_store(milter):
    send = milter("--per-user")
    send(SPAM, "x@example.com"), send(HAM, "bo@example.net")
    assert verdicts_by_user() == [("bo", "ham"), ("bo", "spam")]


@pytest.fixture
def delivered(trained):
    trained.filter(HAM)
    for user in ("ada", "bo", "ada"):
        with trained.for_user(user) as own:
            own.filter(SPAM)
    with trained.for_user("ada") as own:
        own.learn(SPAM, "ham")
    trained.close()


def test_all_users(delivered):
    entries = json_lines("history", "--all-users")
    assert [(each["user"], each["correction"]) for each in entries] == [
        ("ada", "ham"),
        ("bo", None),
        ("ada", "ham"),
        (None, None),
    ]
    assert run("history", "--all-users", "--verdict", "ham").stdout.count(b"(shared)") == 1
    (status,) = json_lines("status", "--all-users")
    rows = [(it["user"], it["learnt_ham"], it["spam"], it["misfiled"]) for it in status["users"]]
    assert rows == [("ada", 1, 2, 2), ("bo", 0, 1, 0)]
    assert [(week["spam"], week["ham"]) for week in status["weeks"]] == [(3, 1)]
    assert [each["user"] for each in status["doubtful"]] == ["bo"]
    assert b"\nbo " in run("status", "--all-users").stdout
    assert b"--user" in run("history", "--all-users", "--user", "ada", status=3).stderr


def test_one_broken_history_hides_no_other(delivered, db):
    (db.parent / "users" / "ada.db-history").write_bytes(b"x" * 9000)
    listed = []
    with pytest.raises(StoreError, match="ada.db-history"):
        listed.extend(each.user for each in Filter().history(all_users=True))
    assert listed == ["bo", None]
    assert any(each.startswith("ada: ") for each in Filter().status(all_users=True).problems)


def test_all_users_shows_what_its_reader_may_read(delivered, db, public, public_spamnb):
    site = shutil.copytree(db.parent, public / "site")
    run("-R", "a+rX", site, program="chmod")
    (site / "users" / "bo.db-history").chmod(0o600)
    before = {path: os.stat(path).st_mtime_ns for path in site.rglob("*")}
    options = {"program": public_spamnb, "user": READER, "status": 3, "env": {"HOME": "/nowhere"}}
    done = run("history", "--all-users", "--db", site / "spamnb.db", **options)
    assert done.stdout.count(b" ada ") == 2 and b" bo " not in done.stdout
    assert b"bo.db-history: Permission denied" in done.stderr
    assert before == {path: os.stat(path).st_mtime_ns for path in site.rglob("*")}
