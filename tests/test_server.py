import os
import re
import signal
import socket
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hard_mail import HARD_MAIL
from helpers import (
    HAM,
    PATIENCE,
    SPAM,
    SPAMNB,
    connect,
    counts,
    mbox,
    needs,
    run,
    running,
    wait_for,
    write,
)
from synthetic import message, messages

from spamnb.servers.spamd_wire import MAX_MESSAGE_BYTES

CHECK = b"CHECK SPAMC/1.5\r\n"


def wire(verb, mail, *headers, version="1.5"):
    lines = [f"{verb} SPAMC/{version}", *headers, f"Content-length: {len(mail)}", "", ""]
    return "\r\n".join(lines).encode() + mail


def reply(client):
    with client, client.makefile("rb") as stream:
        return stream.read()


def ask(address, request):
    client = connect(address)
    client.sendall(request)
    client.shutdown(socket.SHUT_WR)
    return reply(client)


def spamc(server, *options, **more):
    return run("-x", "-U", server.socket, *options, program=needs("spamc"), **more).stdout


def test_spamc_with_each_verb(trained, serve):
    server = serve()
    score = b"%.1f/5.0\n" % trained.classify(SPAM).points
    assert spamc(server, "-K").startswith(b"SPAMD/1.5 0")
    assert spamc(server, "-c", input=SPAM, status=1) == score
    assert spamc(server, "-c", input=HAM).startswith(b"-")
    assert spamc(server, "-y", input=SPAM) == b"SPAMNB_SPAM"
    assert spamc(server, "-R", input=SPAM).startswith(score + b"spamnb: spam")
    assert b"spamnb: ham" in spamc(server, "-R", input=HAM)
    assert spamc(server, "-r", input=SPAM).startswith(score)
    assert spamc(server, "-r", input=HAM) == b""
    forged = b"X-Spam-Flag: YES\n" + HAM
    for mail in (SPAM, forged, SPAM.replace(b"\n", b"\r\n"), SPAM + b"line\n" * 500_000):
        for options in ([], ["--headers"]):
            out = spamc(server, "-s", "9000000", *options, input=mail)
            assert out == trained.filter(mail, spam_headers=True)


def test_compression(trained, serve):
    """Debian's spamc is built without it."""
    mail = SPAM + b"line\n" * 500_000
    out = ask(serve().socket, wire("PROCESS", zlib.compress(mail), "Compress: zlib"))
    assert out.partition(b"\r\n\r\n")[2] == trained.filter(mail, spam_headers=True)


def test_spamc_learning(trained, serve):
    server = serve("--allow-learning")
    assert b"successfully" in spamc(server, "-L", "spam", input=SPAM, status=None)
    assert b"already" in spamc(server, "-L", "spam", input=SPAM, status=None)
    spamc(server, "-L", "ham", input=SPAM, status=None)
    assert counts(trained) == (60, 61)
    spamc(server, "-L", "forget", input=SPAM, status=None)
    assert counts(trained) == (60, 60)


def test_learning_is_off_by_default(trained, serve):
    request = wire("TELL", SPAM, "Set: local", "Message-class: spam")
    assert ask(serve().socket, request).startswith(b"SPAMD/1.1 77 ") and counts(trained) == (60, 60)


def test_skip_and_a_request_without_length(trained, serve):
    address = serve().socket
    assert ask(address, b"SKIP SPAMC/1.5\r\n\r\n") == b""
    assert b"Spam: True" in ask(address, CHECK + b"\r\n" + SPAM)


def test_the_socket_is_private_unless_a_mode_is_given(db, serve):
    server = serve()
    assert server.socket.stat().st_mode & 0o777 == 0o600
    assert b"another server" in run("serve", "--socket", server.socket, status=3).stderr
    server.kill(), server.wait()
    assert serve("--socket-mode", "660").socket.stat().st_mode & 0o777 == 0o660


def test_a_file_is_never_replaced_by_the_socket(db, tmp_path):
    run("serve", "--socket", write(tmp_path / "letter", b"Dear all"), status=3)
    assert (tmp_path / "letter").read_bytes() == b"Dear all"


def test_tcp_is_both_loopbacks(trained):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        hosts = ["127.0.0.1", "::1"]
    except OSError:
        hosts = ["127.0.0.1"]
    with running(SPAMNB, "serve", "--port", "0", stderr=-1) as server:
        for host in hosts:
            address, _, port = server.stderr.readline().decode().split()[-1].rpartition(":")
            assert address.strip("[]") == host
            with socket.create_connection((host, int(port))) as client:
                client.sendall(wire("CHECK", SPAM))
                assert b"Spam: True" in reply(client)


def test_it_sees_what_others_learn(db, serve, trained_original):
    address = serve().socket
    assert b"False ; 0.0" in ask(address, wire("CHECK", SPAM))
    run("import", input=run("export", "--db", trained_original).stdout)
    assert b"True" in ask(address, wire("CHECK", SPAM))
    run("train", "--ham", "-", input=SPAM)
    assert b"False ; -" in ask(address, wire("CHECK", SPAM))


def test_a_broken_store_still_passes_the_message(db, serve):
    write(db, b"broken" * 100)
    server = serve("--allow-learning")
    out = ask(server.socket, wire("PROCESS", SPAM))
    assert b"X-Spamnb: Unsure" in out and out.endswith(SPAM)
    lesson = ask(server.socket, wire("TELL", SPAM, "Set: local", "Message-class: spam"))
    assert lesson.startswith(b"SPAMD/1.1 74 ") and db.name.encode() not in out + lesson


def test_one_store_per_person(trained, serve):
    for label, taught in (("spam", "--ham"), ("ham", "--spam")):
        run("train", "--user", "contrary", taught, "-", input=mbox(messages(label, 30)))
    address = serve("--per-user").socket
    assert b"False" in ask(address, wire("CHECK", SPAM, "User: contrary"))
    assert b"True" in ask(address, wire("CHECK", SPAM, "User: new"))
    for verb in ("CHECK", "VERDICTS"):
        assert ask(address, wire(verb, SPAM, "User: ../spamnb")).startswith(b"SPAMD/1.1 67 ")


def test_bad_requests_get_the_protocols_error(trained, serve):
    server = serve()
    bomb = zlib.compress(bytes(MAX_MESSAGE_BYTES + 1))
    for request, status in [
        (b"GET / HTTP/1.1\r\n\r\n", 76),
        (CHECK + b"no colon\r\n\r\n", 76),
        (CHECK + b"User: a", 76),
        (CHECK + b"A: b\r\n" * 9000, 76),
        (CHECK + b"Content-length: -1\r\n\r\n", 76),
        (wire("CHECK", SPAM)[:-5], 76),
        (wire("CHECK", SPAM, "Compress: zlib"), 76),
        (wire("CHECK", zlib.compress(SPAM)[:-9], "Compress: zlib"), 76),
        (CHECK + b"Content-length: %d\r\n\r\n" % (MAX_MESSAGE_BYTES + 1), 65),
        (wire("CHECK", bomb, "Compress: zlib"), 65),
    ]:
        assert ask(server.socket, request).startswith(b"SPAMD/1.1 %d " % status), request[:60]
    large = SPAM + b"x" * 51_000_000
    assert ask(server.socket, wire("PROCESS", large)).endswith(large)


def test_idle_clients_hold_up_nobody_and_time_out(trained, serve):
    address = serve("--idle-timeout", "2", "--max-connections", "6").socket
    idle = [connect(address) for _ in range(4)]
    assert b"True" in ask(address, wire("CHECK", SPAM))
    idle += [connect(address) for _ in range(3)]
    replies = [reply(client) for client in idle]
    assert all(each.startswith(b"SPAMD/1.1 75 ") for each in replies)
    assert b"timed out" in replies[0] and any(b"too many" in each for each in replies)


def test_200_clients_at_once(trained, serve):
    server = serve()
    mails = [message(label, seed) for seed in range(200, 300) for label in ("spam", "ham")]
    clients = [connect(server.socket) for _ in mails]

    def finish(client, mail):
        client.sendall(wire("PROCESS", mail))
        return reply(client).partition(b"\r\n\r\n")[2]

    with ThreadPoolExecutor(200) as pool:
        answers = list(pool.map(finish, clients, mails))
    assert answers == [trained.filter(mail, spam_headers=True) for mail in mails]
    log = server.log.read_text()
    assert log.count("\nPROCESS ") == 200 == log.count("\n") - 1 and "offer" not in log


def test_sigterm_finishes_requests_in_hand(trained, serve):
    server, request = serve(), wire("CHECK", SPAM)
    client = connect(server.socket)
    client.sendall(request[:50])
    server.send_signal(signal.SIGTERM)
    wait_for(lambda: (other := connect(server.socket)) is None or other.close())
    client.sendall(request[50:])
    assert b"True" in reply(client) and server.wait(PATIENCE) == 0 and not server.socket.exists()


@pytest.mark.parametrize("verb", ["REPORT", "SYMBOLS", "HEADERS"])
def test_replies_show_no_learnt_words(trained, serve, verb):
    out = ask(serve().socket, wire(verb, b"To: a\n\noffer1 offer2 offer3"))
    assert out.startswith(b"SPAMD/1.1 0 EX_OK\r\nSpam: ") and b"offer" not in out


def megabytes(process, figure="VmRSS"):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(figure + r":\s*(\d+)", status)[1]) / 1e3


def peak_megabytes(process):
    return megabytes(process, "VmHWM")


def test_sigterm_is_never_missed(trained, serve):
    for number in range(12):
        server = serve()
        for _ in range(number % 3):
            ask(server.socket, wire("CHECK", SPAM))
        # The kernel may hand a signal to any thread.
        os.kill(max(map(int, os.listdir(f"/proc/{server.pid}/task"))), signal.SIGTERM)
        assert server.wait(PATIENCE) == 0


def test_a_server_that_is_finishing_leaves_its_successors_socket(trained, serve):
    old, request = serve(), wire("CHECK", SPAM)
    client = connect(old.socket)
    client.sendall(request[:50])
    old.terminate()
    wait_for(lambda: (other := connect(old.socket)) is None or other.close())
    new = serve()
    client.sendall(request[50:])
    assert b"True" in reply(client) and old.wait(PATIENCE) == 0
    assert b"True" in ask(new.socket, request)


def test_400_stalled_and_costly_clients_fit_in_memory(trained, serve):
    server = serve("--allow-learning")
    huge = b"X-Spamnb: forged\r\n" + SPAM + b">From a line\r\n" * 4_500_000
    packed, middling = zlib.compress(huge), SPAM + b"line\n" * 200_000
    lesson = wire("TELL", packed, "Compress: zlib", "Set: local", "Message-class: spam")
    requests = [
        *[wire("CHECK", packed, "Compress: zlib")[:-5]] * 60,  # never finished
        *[wire("CHECK", middling)[:-5]] * 60,
        *[wire("PROCESS", middling)] * 130,  # whose answers are never read
        *[wire("PROCESS", zlib.compress(middling), "Compress: zlib")] * 140,
        *[wire("PROCESS", packed, "Compress: zlib"), wire("PROCESS", huge), lesson] * 2,
    ]
    clients = [connect(server.socket) for _ in requests]
    for client, request in zip(clients, requests, strict=True):
        client.sendall(request)
    answers = {client.recv(17) for client in clients[120:]}
    assert b"True" in ask(server.socket, wire("CHECK", SPAM))
    for client in clients:
        client.close()
    assert answers == {b"SPAMD/1.1 0 EX_OK"} and "reason" not in server.log.read_text()
    assert peak_megabytes(server) < 150


def test_costly_pages_fit_in_memory_one_after_another(trained, serve):
    server, wide = serve(), "\U0001f600".encode()
    for number in range(80):
        styles = (
            b"<p style='color:%b%d %d %b'>x" % (wide, number, n, b"a" * 3900) for n in range(100)
        )
        rules = (b".c%dx%d%b{color:red}" % (number, n, b".a.b.c.d.e.f.g.h" * 9) for n in range(150))
        head = b"Content-Type: text/html; charset=%d%b\n\n" % (number, wide + b"x" * 200_000)
        page = head + b"<style>%b</style>%b" % (b"".join(rules), b"".join(styles))
        assert b"Spam: " in ask(server.socket, wire("CHECK", page))
    for make in HARD_MAIL.values():
        assert b"Spam: " in ask(server.socket, wire("CHECK", make()))
    assert "reason" not in server.log.read_text() and peak_megabytes(server) < 150
    assert megabytes(server) < 110  # what large messages took has been given back


def test_1000_users_fit_in_memory(trained, serve):
    server = serve("--per-user", "--allow-learning")
    wordy = [message("spam", n, " ".join(f"w{n}x{i}." for i in range(200))) for n in range(300)]
    run("train", "--spam", "-", input=mbox(wordy))
    for number in range(1000):
        user, mail = f"User: u{number}", wordy[number % 300]
        if number % 5 == 0:
            lesson = wire("TELL", mail, user, "Set: local", "Message-class: spam")
            assert b"DidSet" in ask(server.socket, lesson)
        assert b"Spam: True" in ask(server.socket, wire("CHECK", mail, user))
    assert peak_megabytes(server) < 100 and len(os.listdir(f"/proc/{server.pid}/fd")) < 100


def test_names_that_are_not_utf_8_keep_their_own_stores(trained, serve, db):
    address = serve("--per-user", "--allow-learning").socket
    for name in (b"j\xf6rg", b"j\xfcrg"):
        request = wire("TELL", SPAM, "User: NAME", "Set: local", "Message-class: spam")
        assert b"DidSet" in ask(address, request.replace(b"NAME", name))
    assert len(list(db.parent.glob("users/*.db"))) == 2


def test_it_serves_where_no_thread_can_start(trained, serve):
    code = "import threading, spamnb.cli.main as m; threading.stack_size(1 << 30); m.main()"
    server = serve("--allow-learning", program=(sys.executable, "-c", code))
    assert b"DidSet" in ask(server.socket, wire("TELL", SPAM, "Set: local", "Message-class: spam"))
    assert b"Spam: True" in ask(server.socket, wire("CHECK", SPAM + b"line\n" * 300_000))
    assert "can't start new thread" in server.log.read_text()
