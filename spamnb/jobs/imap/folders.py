"""An account's folders as mailboxes, each in its role."""

from contextlib import suppress

from spamnb.jobs.follow.looks import Followed
from spamnb.sources.imap.client import Refused
from spamnb.sources.imap.layout import INBOX, Outline, layout_of
from spamnb.sources.imap.mailbox import Mailbox, Server
from spamnb.store.sightings import Role


class Folders:
    def __init__(self, server: Server, may_create: bool) -> None:
        self.account, self.client = server.account, server.client
        layout = layout_of(Outline.of(self.client), self.account)
        unsure, self.has_hideouts = layout.unsure, layout.has_hideouts
        if layout.to_create and may_create:
            self.client.create_folder(unsure := layout.to_create)
            with suppress(Refused):
                self.client.subscribe_folder(unsure)
        self.inboxes = [
            Mailbox(server, name, essential=True, keeps=True) for name in layout.inboxes
        ]
        self.junk = [Mailbox(server, it, essential=it == layout.junk[0]) for it in layout.junk]
        self.unsure = Mailbox(server, unsure, essential=True) if unsure else None
        self.sent = [Mailbox(server, name, only_headers=True) for name in layout.sent]
        self.trash = [Mailbox(server, name) for name in layout.trash]
        labels = [*layout.inboxes, *layout.junk, *filter(None, [unsure])]
        self.archives = [
            Mailbox(server, name, hidden_labels=labels if name == layout.all_mail else None)
            for name in layout.archives
        ]

    def followed(self, with_archives: bool = True) -> list[Followed]:
        return [
            *(
                Followed(Role.HAM, each, each.folder == INBOX, is_filtered=True)
                for each in self.inboxes
            ),
            *(Followed(Role.SPAM, each) for each in self.junk),
            *(Followed(Role.UNSURE, each) for each in [self.unsure] if each),
            *(Followed(Role.HAM, each) for each in self.archives if with_archives),
        ]

    def every(self) -> list[Mailbox]:
        """Every mailbox that is followed for labels, apart from Trash."""
        return [*self.inboxes, *self.junk, *filter(None, [self.unsure]), *self.archives]

    def named(self, name: str) -> Mailbox | None:
        """The mailbox of this name, or Junk for an empty name.

        Format 2 named neither end of a move, which was always from INBOX to Junk.
        """
        name = name or self.junk[0].folder
        return next((each for each in self.every() if each.folder == name), None)

    def role_of(self, mailbox: Mailbox) -> Role:
        return next(each.role for each in self.followed() if each.source is mailbox)

    def described(self) -> list[tuple[str, str]]:
        roles = {
            "spam": self.junk,
            "ham": [*self.inboxes, *self.archives],
            "unsure": [self.unsure] if self.unsure else [],
            "sent": self.sent,
        }
        return [(role, each.folder) for role, mailboxes in roles.items() for each in mailboxes]
