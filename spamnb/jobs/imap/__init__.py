"""Filtering an IMAP account."""
