"""An account's folders as mailboxes, each in its role."""

import time
from contextlib import suppress

from spamnb.jobs.follow.looks import Followed
from spamnb.jobs.follow.policy import MEMORY_SECONDS
from spamnb.sources.imap.client import Refused
from spamnb.sources.imap.layout import INBOX, Outline, layout_of
from spamnb.sources.imap.mailbox import Mailbox, Server
from spamnb.store.session import Session
from spamnb.store.sightings import Role


class Folders:
    """`roles` has every mailbox that is followed for labels. Spam is moved to `junk`."""

    def __init__(self, server: Server, may_create: bool) -> None:
        self.account, self.client = server.account, server.client
        layout = layout_of(Outline.of(self.client), self.account)
        unsure, self.has_hideouts = layout.unsure, layout.has_hideouts
        if layout.to_create and may_create:
            self.client.create_folder(unsure := layout.to_create)
            with suppress(Refused):
                self.client.subscribe_folder(unsure)
        self.inboxes = [Mailbox(server, it, essential=True, keeps=True) for it in layout.inboxes]
        self.junk = Mailbox(server, layout.junk[0], essential=True)
        self.unsure = Mailbox(server, unsure, essential=True) if unsure else None
        self.sent = [Mailbox(server, name, only_headers=True) for name in layout.sent]
        # Clearing out years of mail mustn't download it all again.
        recently = time.time() - MEMORY_SECONDS
        self.trash = [Mailbox(server, name, since=recently) for name in layout.trash]
        self.roles = dict.fromkeys(self.inboxes, Role.HAM) | {self.junk: Role.SPAM}
        self.roles |= {Mailbox(server, name): Role.SPAM for name in layout.junk[1:]}
        if self.unsure:
            self.roles[self.unsure] = Role.UNSURE
        labels = [each.folder for each in self.roles] + layout.ignored
        for name in layout.archives:
            hidden = labels if name == layout.all_mail else None
            self.roles[Mailbox(server, name, hidden_labels=hidden)] = Role.HAM
        self.roles |= dict.fromkeys(self.trash, Role.TRASH)

    def followed(self, is_whole: bool) -> list[Followed]:
        """Unless it `is_whole`, archives and Trash are left out."""
        return [
            Followed(role, each, is_inbox=each.folder == INBOX, is_filtered=each in self.inboxes)
            for each, role in self.roles.items()
            if is_whole or role in (Role.SPAM, Role.UNSURE) or each in self.inboxes
        ]

    def named(self, name: str) -> Mailbox | None:
        """The mailbox of this name, or Junk for an empty name.

        Format 2 named neither end of a move, which was always from INBOX to Junk.
        """
        name = name or self.junk.folder
        return next((each for each in self.roles if each.folder == name), None)

    def place(self, session: Session, mailbox: Mailbox) -> int:
        return session.sightings.place(mailbox.name, self.roles[mailbox], self.account.name).id

    def described(self) -> list[tuple[str, str]]:
        roles = self.roles | dict.fromkeys(self.sent, Role.SENT)
        return [
            (role.name.lower(), each.folder)
            for role in (Role.SPAM, Role.HAM, Role.UNSURE, Role.SENT)
            for each in roles
            if roles[each] == role
        ]
