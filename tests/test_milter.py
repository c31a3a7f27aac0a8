"""The milter, under Postfix and miltertest."""

import base64
import re
import smtplib
from contextlib import contextmanager

import dkim
import pytest
from helpers import HAM, PATIENCE, SPAM, connect, needs, run, wait_for, write
from milter_client import packet
from recipes import free_port, postfix, recipe
from test_server import peak_megabytes

from spamnb import Filter

FORGED = b"X-Spam-Flag: YES\nx-spamnb: Spam\nX-Spam-Flag: YES\n\tagain\n" + HAM


@pytest.fixture
def site(trained, serve, public):
    @contextmanager
    def start(*options):
        server = serve("--milter-port", port := str(free_port()), *options)
        with postfix(public, recipe("postfix/main.cf", {"7830": port})) as send:
            yield server, send

    return start


def test_postfix(site, trained):
    with site() as (server, send):
        spam, ham = send(SPAM), send(FORGED)
        with smtplib.SMTP("127.0.0.1", send.port) as idle:
            idle.helo(), server.terminate()
            assert server.wait(PATIENCE) == 0
        assert b"X-Spam" not in send(SPAM)
    for mail in (spam, ham):
        delivered = b"Return-Path: <a@example.org>\n" + mail
        assert mail.partition(b"\n")[0] == trained.filter(delivered).partition(b"\n")[0]
    assert spam.startswith(b"X-Spamnb: Spam") and b"X-Spam-Flag: YES" in spam
    assert ham.lower().count(b"x-spamnb") == 1 and b"Flag" not in ham and b"again" not in ham
    assert "queue=" + re.search(rb"SMTP id (\w+)", spam)[1].decode() in server.log.read_text()


def test_dkim_signatures_still_verify(site):
    key = run("genrsa", "-traditional", "1024", program=needs("openssl")).stdout
    public_key = run("rsa", "-pubout", "-outform", "DER", program="openssl", input=key).stdout
    mail = b"X-Spam-Flag: NO\nX-Odd:  two spaces\n" + SPAM
    signature = dkim.sign(mail, b"s", b"example.org", key, canonicalize=(b"simple", b"simple"))
    with site() as (_, send):
        marked = send(signature.replace(b"\r", b"") + mail)
    assert dkim.verify(marked, dnsfunc=lambda *_, **__: b"p=" + base64.b64encode(public_key))


def test_rejection_and_personal_layers(site, trained, tmp_path):
    trained.for_user("ada").learn(SPAM, "ham")
    config = write(tmp_path / "config", b'local_domains = ["example.net"]')
    with site("--reject-cutoff", "0.99", "--per-user", "--config", config) as (_, send):
        with pytest.raises(smtplib.SMTPDataError, match="550"):
            send(SPAM)
        assert send(HAM).startswith(b"X-Spamnb: Ham")
        assert send(SPAM, "Ada+shop@example.net").startswith(b"X-Spamnb: Ham")
        assert send(SPAM, ["ada@example.net", "bo@example.net"]).startswith(b"X-Spamnb: Unsure")
    assert [each.verdict for each in Filter(user="ada").history()] == ["ham", "ham"]


def test_a_bare_name_needs_a_local_domain(site, trained):
    trained.for_user("ada").learn(SPAM, "ham")
    with site("--per-user") as (_, send):
        assert send(SPAM, "ada@example.net").startswith(b"X-Spamnb: Spam")
    assert list(Filter(user="ada").history()) == []


def test_what_postfix_sends_elsewhere_is_neither_stamped_nor_recorded(site, trained, db):
    trained.for_user("ada").learn(HAM, "ham")
    with site("--per-user") as (_, send):
        for to in ("ada@elsewhere.example", ["ada@example.net", "ada@elsewhere.example"]):
            assert b"X-Spam" not in send(b"X-Spam-Flag: YES\n" + SPAM, to)
    assert not list(db.parent.rglob("*-history"))


def test_400_connections_with_large_packets_fit_in_memory(trained, serve, public):
    server = serve("--milter-socket", public / "m")
    clients = [connect(public / "m") for _ in range(399)]
    for number, client in enumerate(clients):
        large = packet(b"BLD"[number % 3 :][:1], b"a\0" + b"b" * (1 << 20))
        client.sendall(large + large[:-5])
    for client in clients:
        client.sendall(b"bbbbb" + packet(b"E"))
    assert all(client.recv(1) for client in clients) and "dropped" not in server.log.read_text()
    assert peak_megabytes(server) < 150
    for client in clients:
        client.close()


@pytest.mark.parametrize("case", ["stranger", "submission", "trusted", "broken store"])
def test_who_is_never_rejected(trained, serve, public, db, case):
    config = write(public / "c", b'allow = ["example.org"]' * (case == "trusted"))
    if case == "broken store":
        db.write_bytes(b"x" * 9000)
    cutoffs = ("--spam-cutoff", "0.9", "--reject-cutoff", "0.9")
    serve("--milter-socket", public / "m", *cutoffs, "--config", config)
    body = SPAM.partition(b"\n\n")[2].decode()
    login = 'mt.macro(c, SMFIC_MAIL, "{auth_authen}", "ada")' * (case == "submission")
    script = f"""
        c = mt.connect("unix:{public}/m")
        for message = 1, 2 do
            {login}
            assert(mt.mailfrom(c, "<a@example.org>") == nil)
            mt.rcptto(c, "<b@example.net>")
            mt.header(c, "From", "a@example.org")
            mt.header(c, "X-Spamnb", "Ham")
            mt.eoh(c)
            mt.bodystring(c, [[{body}]])
            assert(mt.eom(c) == nil)
            print(mt.getreply(c) == SMFIR_REPLYCODE, mt.eom_check(c, MT_HDRINSERT, "X-Spamnb"))
        end
        mt.disconnect(c)
    """
    said = run("-s", write(public / "lua", script.encode()), program=needs("miltertest")).stdout
    rejected_and_stamped = {"stranger": b"true false", "submission": b"false false"}
    assert said.split() == rejected_and_stamped.get(case, b"false true").split() * 2


def test_what_is_no_milter_client_is_dropped(trained, serve, public):
    server = serve("--milter-socket", public / "m")
    with connect(public / "m") as client:
        client.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert client.recv(9) == b""
    wait_for(lambda: "not a milter packet" in server.log.read_text())
