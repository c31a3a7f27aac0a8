"""Folders to lessons: what is new, in batches, on every core."""
