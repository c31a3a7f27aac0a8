"""Marking a message as plain text."""


class Text(str):
    """A comment, form post or SMS. Whatever it looks like, it is never read as mail."""

    __slots__ = ()
