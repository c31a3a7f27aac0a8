"""Running a server for a site: workers, metrics, systemd, and followers through Litestream."""

import os
import shutil
import signal
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from helpers import (
    HAM,
    PATIENCE,
    SPAM,
    SPAMNB,
    STRANGE,
    counts,
    json_lines,
    needs,
    run,
    running,
    wait_for,
    wait_until_listening,
)
from milter_client import submit
from prometheus_client.parser import text_string_to_metric_families
from recipes import RECIPES, free_port
from synthetic import message

from spamnb import Filter, StoreError
from spamnb.store.spare import renew_spare
from spamnb.store.store import Store

LESSON = "Set: local\r\nMessage-class: spam\r\n"


def ask(address, verb, mail, headers=""):
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(PATIENCE), client.connect(str(address))
        head = f"{verb} SPAMC/1.5\r\n{headers}Content-length: {len(mail)}\r\n\r\n"
        client.sendall(head.encode() + mail)
        return client.makefile("rb").read()


def scraped(port):
    text = build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics").read().decode()
    samples = (s for family in text_string_to_metric_families(text) for s in family.samples)
    return {"".join([each.name, *each.labels.values()]): each.value for each in samples}


def test_workers_are_replaced_and_their_metrics_add_up(trained, serve):
    server = serve("--workers", "2", "--allow-learning", "--metrics-port", str(port := free_port()))
    began, children = time.time(), Path(f"/proc/{server.pid}/task/{server.pid}/children")
    for _ in range(2):
        assert all(b"True" in ask(server.socket, "CHECK", SPAM) for _ in range(10))
        before = children.read_text().split()
        os.kill(int(before[0]), signal.SIGKILL)
        wait_for(lambda before=before: {*children.read_text().split()} - {*before})
    ask(server.socket, "TELL", SPAM, LESSON), ask(server.socket, "NONSENSE", b"")
    got = scraped(port)
    assert got["spamnb_verdicts_totalspam"] == got["spamnb_latency_seconds_count"] == 20
    assert got["spamnb_lessons_totalspam"] == got["spamnb_errors_total"] == 1
    assert 0 <= got["spamnb_model_age_seconds"] < time.time() - began
    server.terminate()
    assert server.wait(PATIENCE) == 0 and not server.socket.exists()


def test_only_listed_networks_may_connect(trained, serve):
    server = serve("--port", str(port := free_port()), "--allow-from", "127.0.0.2/32")
    for source, reply in (("127.0.0.2", b"SPAMD"), ("127.0.0.1", b"")):
        with socket.create_connection(("127.0.0.1", port), PATIENCE, (source, 0)) as client:
            client.sendall(b"PING SPAMC/1.5\r\n\r\n" * bool(reply))
            assert client.recv(5) == reply
    assert "refused 127.0.0.1" in server.log.read_text()


def test_socket_activation_and_readiness(trained, public, db):
    notify = f"--setenv=NOTIFY_SOCKET={public}/notify"
    command = [needs("systemd-socket-activate"), "-l", public / "s", notify, SPAMNB, "serve"]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"{public}/notify"), manager.settimeout(PATIENCE)
        with running(*command, "--db", db):
            wait_until_listening(public / "s")
            assert manager.recv(99) == b"READY=1" and b"True" in ask(public / "s", "CHECK", SPAM)


class Host:
    """Litestream and a server, which are killed and started together."""

    def __init__(self, db, litestream, options):
        self.db, self.socket = db, Path(f"{db}.sock")
        self.milter = Path(f"{db}.milter")
        serve = [SPAMNB, "serve", "--db", db, "--socket", self.socket, "--allow-learning", *options]
        serve += ["--milter-socket", self.milter, "--per-user"]
        self._commands = [litestream, serve]
        self.start()

    def start(self):
        quiet = {"stderr": subprocess.DEVNULL}
        self.processes = [subprocess.Popen(self._commands[0], **quiet)]
        wait_for(
            lambda: self.db.exists() and (self.db.name == "0" or Path(f"{self.db}-txid").exists())
        )
        self.processes.append(subprocess.Popen(self._commands[1], **quiet))
        wait_until_listening(self.socket)
        self.lives = object()

    def kill(self):
        self.lives = None
        for process in self.processes:
            process.kill(), process.wait()


@pytest.fixture
def hosts(trained, public, db):
    """A primary and two followers, each in its own folder. The first follower has metrics."""
    replica, port = f"file://{public}/replica", free_port()
    stores = [public / str(number) / str(number) for number in range(3)]
    for store in stores:
        store.parent.mkdir()
    shutil.copy(db, stores[0])
    with ExitStack() as stack:
        started = [Host(stores[0], [needs("litestream"), "replicate", stores[0], replica], [])]
        stack.callback(started[0].kill)
        wait_for(lambda: list(public.glob("replica/**/*.ltx")))
        for store, more in zip(stores[1:], (["--metrics-port", str(port)], []), strict=True):
            options = ["--primary", started[0].socket, "--reject-cutoff", "0.99", *more]
            started.append(
                Host(store, [RECIPES / "litestream" / "follow", store, replica], options)
            )
            stack.callback(started[-1].kill)
        started[1].metrics_port = port
        yield started


def test_personal_stores_hold_on_every_host(hosts):
    primary, first, second = hosts
    ada, bo, lesson = "ada@example.net", "bo@example.net", LESSON.replace("spam", "ham")
    assert submit(second.milter, SPAM, ada) == "rejected"
    assert b"DidSet" in ask(first.socket, "TELL", SPAM, f"User: {ada}\r\n{lesson}")
    submit(first.milter, b"From: bo@example.net\n\nhello\n", "x@a.example", login=bo)
    answer = b"From: x@a.example\nTo:" + message("spam", 700).partition(b"\nTo:")[2]
    for host in hosts:
        assert b"SPAMNB_HAM" in ask(host.socket, "SYMBOLS", SPAM, f"User: {ada}\r\n")
        assert b"SPAMNB_SPAM" in ask(host.socket, "SYMBOLS", SPAM, f"User: {bo}\r\n")
        assert submit(host.milter, SPAM, ada).startswith("Ham")
        assert submit(host.milter, SPAM, ada, bo).startswith("Unsure")
        assert "written to them" in submit(host.milter, answer, bo)
    assert [each.verdict for each in Filter(first.db, user=ada).history()] == ["ham"] * 3
    for is_frozen in (True, False):
        primary.processes[1].send_signal(signal.SIGSTOP) if is_frozen else primary.kill()
        # Nothing is rejected while somebody's own store can't be asked.
        assert submit(second.milter, SPAM, ada).startswith("Spam")
        assert submit(second.milter, HAM, ada).startswith("Ham")
        assert b"SPAMNB_SPAM" in ask(second.socket, "SYMBOLS", SPAM, f"User: {ada}\r\n")
        primary.processes[1].send_signal(signal.SIGCONT) if is_frozen else primary.start()
        wait_for(lambda: submit(second.milter, SPAM, ada).startswith("Ham"))


def test_a_follower_outlives_half_an_update(hosts):
    primary, follower, _ = hosts
    assert b"DidSet" in ask(primary.socket, "TELL", STRANGE, LESSON)
    wait_for(lambda: counts(Filter(f"{follower.db}-spare")) == (61, 60))
    follower.processes[0].kill(), follower.processes[0].wait()
    with open(follower.db, "r+b") as torn:
        torn.seek(8192), torn.write(b"\xff" * 40_000)
    os.utime(f"{follower.db}-txid", (1, 1))
    assert b"SPAMNB_SPAM" in ask(follower.socket, "SYMBOLS", SPAM)
    assert b"SPAMNB_HAM" in ask(follower.socket, "SYMBOLS", HAM)
    assert counts(Filter(follower.db)) == (61, 60)
    assert b"DidSet" in ask(follower.socket, "TELL", SPAM, LESSON)
    follower.kill(), follower.start()
    wait_for(lambda: counts(Filter(follower.db)) == (62, 60))


def test_a_primary_and_two_followers(hosts):
    primary, port = hosts[0], hosts[1].metrics_port
    with ExitStack() as stack:
        failures, answers, stop = [], [], threading.Event()

        def load():
            while not stop.wait(0.005):
                for host in hosts:
                    life, reply = host.lives, b""
                    with suppress(OSError):
                        reply = ask(host.socket, "SYMBOLS", HAM)
                    if life and host.lives is life:
                        (answers if b"SPAMNB_HAM" in reply else failures).append(reply)

        (thread := threading.Thread(target=load)).start()
        stack.callback(lambda: (stop.set(), thread.join()))
        taught = 0
        for victim in hosts:
            victim.kill()
            for host in (each for each in hosts if each is not victim):
                reply = ask(host.socket, "TELL", message("spam", 5000 + taught), LESSON)
                assert (b"the primary is away" if victim is primary else b"DidSet") in reply
                taught += b"DidSet" in reply
            time.sleep(1.5)
            victim.start()
            for host in hosts:
                wait_for(lambda it=host, n=taught: counts(Filter(it.db)) == (60 + n, 60))
        wait_for(lambda: len(answers) > 100)
        assert not failures
        quiet_since = time.time()
        lag = "spamnb_follower_lag_seconds"
        wait_for(lambda: scraped(port)[lag] < time.time() - quiet_since - 1)
        behind = json_lines("status", "--db", hosts[1].db)[0]["seconds_behind"]
        assert behind < time.time() - quiet_since
        assert (
            b"teach the primary"
            in run("train", "--db", hosts[1].db, "--spam", "-", input=SPAM, status=3).stderr
        )
    hosts[1].kill()
    for position in hosts[1].db.parent.glob("1-*txid"):
        position.unlink()
    with Filter(hosts[1].db) as promoted:
        assert promoted.learn(SPAM, "spam") == "new" and promoted.check() == []


def test_half_an_update_is_never_scored_from(trained, db):
    Path(f"{db}-txid").touch()
    assert trained.classify(SPAM).verdict == "spam"
    os.utime(f"{db}-txid", (1, 1))
    with pytest.raises(StoreError, match="cut short"):
        trained.classify(SPAM)


def test_a_restart_never_goes_back_to_an_older_model(trained, db, public):
    def follow():
        run(db, f"file://{public}/gone", program=RECIPES / "litestream" / "follow", status=None)

    needs("litestream"), shutil.copy(db, public / "newer")
    with Filter(public / "newer") as newer:
        newer.learn(SPAM, "ham")
    Path(f"{db}-txid").touch(), follow()
    shutil.copy(public / "newer", db), Path(f"{db}-txid").touch()
    renew_spare(Store(str(db)))
    os.utime(f"{db}-txid", (1, 1)), follow()
    renew_spare(Store(str(db)))
    assert trained.classify(SPAM).verdict == "ham"


def test_a_follower_keeps_no_personal_lesson_to_itself(trained, db):
    Path(f"{db}-txid").touch()
    assert b"spamc -L" in run("train", "--user", "ada", "--ham", "-", input=SPAM, status=3).stderr


def test_a_follower_scores_on_while_the_replica_is_away(trained, db, public):
    needs("litestream"), Path(f"{db}-txid").touch()
    for _ in range(2):
        follow = RECIPES / "litestream" / "follow"
        assert run(db, f"file://{public}/gone", program=follow, status=None).returncode
        assert trained.classify(SPAM).verdict == "spam"
