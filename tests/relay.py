"""A relay in front of a real IMAP server, which imitates the ways of other servers."""

import re
import select
import socket
import ssl
import threading
from contextlib import contextmanager, suppress


class Relay:
    """`on_command` may answer a client's line in the server's place. `on_reply` edits the server's.

    Either may raise ConnectionError to drop the connection.
    """

    def __init__(self, folder, open_backend):
        self._context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._context.load_cert_chain(folder / "cert", folder / "key")
        self._open_backend, self._listener = open_backend, socket.create_server(("127.0.0.1", 0))
        self.port, self.commands, self.downloaded = self._listener.getsockname()[1], [], 0
        self.on_command, self.on_reply = (lambda tag, command: None), (lambda line: line)

    def sent(self, pattern):
        return [each for each in self.commands if re.search(pattern, each)]

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                threading.Thread(target=self._attend, args=[client], daemon=True).start()

    def _attend(self, plain):
        """One thread, since a TLS socket mustn't be read and written by two."""
        with suppress(OSError), self._context.wrap_socket(plain, server_side=True) as client:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._open_backend(client) as server:
                held = {client: b"", server: b""}
                while True:
                    for side in [client] if client.pending() else select.select(held, [], [])[0]:
                        if not (data := side.recv(1 << 16)):
                            return
                        *lines, held[side] = (held[side] + data).split(b"\n")
                        for line in lines:
                            self._pass(line + b"\n", side is client, client, server)

    def _pass(self, line, is_command, client, server):
        if not is_command:
            self.downloaded += len(line)
            return _send(client, self.on_reply(line))
        tag, _, command = line.rstrip().partition(b" ")
        self.commands.append(command)
        answer = self.on_command(tag, command)
        return server.sendall(line) if answer is None else _send(client, answer)


def _send(client, answer):
    for piece in [answer] if isinstance(answer, bytes) else answer:
        client.sendall(piece)


@contextmanager
def relay(folder, open_backend):
    made = Relay(folder, open_backend)
    threading.Thread(target=made._accept, daemon=True).start()
    try:
        yield made
    finally:
        with suppress(OSError):
            made._listener.shutdown(socket.SHUT_RDWR)
        made._listener.close()


def to_port(port):
    return lambda client: socket.create_connection(("127.0.0.1", port))
