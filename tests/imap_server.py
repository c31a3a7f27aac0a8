"""A real Dovecot behind TLS, and a person with a mail program on it."""

import json
import ssl
import time
from contextlib import contextmanager
from datetime import datetime

from helpers import DAY, counts, needs, run, write
from imapclient import DELETED, SEEN, IMAPClient
from recipes import PASSWORD, crlf, dovecot, dovecot_config, free_port, needs_dovecot
from synthetic import messages

from spamnb import Filter

BARE = "IMAP4rev1 LITERAL+"
SPECIAL_USE = """
    namespace inbox {
      inbox = yes
      mailbox "Müll & Co" {
        special_use = \\Junk
      }
    }
"""


class Server:
    def __init__(self, folder, port, tls_port, prefix=""):
        self.prefix = prefix
        self.folder, self.port, self.tls_port = folder, port, tls_port

    def table(self, user="me", **settings):
        usual = {"host": "localhost", "user": user, "port": self.tls_port}
        usual |= {"ca_file": f"{self.folder}/cert", "password_command": f"echo {PASSWORD}"}
        return {key: value for key, value in (usual | settings).items() if value is not None}

    def person(self, user="me", junk="Junk"):
        return Person(self.client(user), junk, self.prefix)

    def client(self, user="me"):
        context = ssl.create_default_context(cafile=self.folder / "cert")
        client = IMAPClient("localhost", self.tls_port, ssl_context=context)
        client.login(user, PASSWORD)
        return client


class Person:
    """Folders are named without the `prefix` that the server wants."""

    def __init__(self, client, junk, prefix):
        self.client, self.junk, self.prefix = client, junk, prefix
        for name in (junk, "Trash", "Sent", "Früher"):
            if not client.folder_exists(self.full(name)):
                client.create_folder(self.full(name))
        for folder, label in ((junk, "spam"), ("Früher", "ham")):
            for mail in messages(label, 60):
                self.gets(mail, folder, is_read=True, age_days=10)

    def full(self, folder):
        return folder if folder == "INBOX" else self.prefix + folder

    def gets(self, mail, folder="INBOX", is_read=False, age_days=0, flags=()):
        date = datetime.fromtimestamp(time.time() - age_days * DAY)
        self.client.append(self.full(folder), crlf(mail), [*flags, *[SEEN] * is_read], date)

    def has(self, folder):
        """Each message's UID, bytes and flags."""
        self.client.select_folder(self.full(folder), readonly=True)
        found = self.client.fetch(self.client.search(), ["BODY.PEEK[]", "FLAGS"]).items()
        return [
            (uid, it[b"BODY[]"].replace(b"\r", b""), {*it[b"FLAGS"]} - {b"\\Recent"})
            for uid, it in found
            if it.get(b"BODY[]") is not None  # a run may have moved it since the search
        ]

    def finds(self, mail):
        folders = [name.removeprefix(self.prefix) for _, _, name in self.client.list_folders()]
        copies = [(name, *each[1:]) for name in folders for each in self.has(name)]
        return [name for name, data, flags in copies if data == mail and DELETED not in flags]

    def selects(self, mail, folder):
        (uid,) = [u for u, data, flags in self.has(folder) if data == mail and DELETED not in flags]
        self.client.select_folder(self.full(folder))
        return [uid]

    def tags(self, mail, folder, *flags):
        self.client.add_flags(self.selects(mail, folder), flags)

    def deletes(self, mail, folder):
        self.client.add_flags(uids := self.selects(mail, folder), [DELETED])
        self.client._imap.uid("EXPUNGE", str(uids[0]))

    def drags(self, mail, source, target):
        self.client.copy(self.selects(mail, source), self.full(target))
        self.deletes(mail, source)


def make_certificate(folder):
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    files = ["-keyout", folder / "key", "-out", folder / "cert"]
    run(*request.split(), *files, program=needs("openssl"))


def visit(server, dry_run=False, undo=False, days=None, **settings):
    with Filter(imap=[server.table(**settings)]) as spamnb:
        (report,) = spamnb.imap(dry_run=dry_run, undo=undo, days=days)
    return report


def learnt():
    with Filter() as spamnb:
        assert spamnb.check() == []
        return counts(spamnb)


@contextmanager
def imap_server(folder, more="", capabilities=None):
    needs_dovecot("imap")
    port, tls_port = free_port(), free_port()
    make_certificate(folder)
    more += f"""
        ssl = yes
        ssl_cert = <{folder}/cert
        ssl_key = <{folder}/key
        auth_mechanisms = plain xoauth2
        auth_failure_delay = 0
        mail_fsync = never
        imap_capability = {capabilities or ""}
        service imap-login {{
          inet_listener imaps {{
            port = {tls_port}
          }}
        }}
        service anvil {{
          unix_listener anvil-auth-penalty {{
            mode = 0
          }}
        }}
    """
    with dovecot(dovecot_config(folder, port, more), port):
        yield Server(folder, port, tls_port)


def config(path, *tables):
    text = "".join(
        "[[imap]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())
        for table in tables
    )
    return write(path, text.encode())
