"""Mailboxes, parsing, a message's identity and header stamping. Knows no statistics."""
