"""What a milter has been told of one message."""

from collections import Counter
from itertools import chain

from spamnb import limits
from spamnb.errors import describe
from spamnb.servers.client import Spool
from spamnb.servers.parcel import Parcel
from spamnb.servers.spamd_wire import MAX_RECIPIENT_BYTES


class Transaction:
    """One SMTP transaction. `forged` counts the verdict headers that came with it."""

    def __init__(self, sender: str = "") -> None:
        self.sender, self.spool = sender, Spool()
        self.recipients, self.has_more_recipients = Spool(), False
        self.leaves_the_site = False
        self.forged: Counter[str] = Counter()
        self.failure: str | None = None

    def write(self, data: bytes) -> None:
        try:
            if self.spool.size < limits.MESSAGE_BYTES and not self.failure:
                self.spool.write(data)
        except OSError as error:
            self.failure = describe(error)

    def add_recipient(self, address: str) -> None:
        line = f"{address}\n".encode()
        if self.recipients.size + len(line) > MAX_RECIPIENT_BYTES:
            self.has_more_recipients = True
        else:
            self.recipients.write(line)

    def parcel(self, trace: bytes, most_bytes: int = limits.MESSAGE_BYTES) -> Parcel:
        """The message as a parcel, with `trace` on top."""
        size = min(self.spool.size, most_bytes)
        return Parcel(
            lambda: chain([trace], self.spool.pieces(0, size)),
            len(trace) + size,
            recipient_lines=self.recipients.pieces,
            recipient_bytes=self.recipients.size,
        )

    def close(self) -> None:
        self.spool.close()
        self.recipients.close()
