"""Work on many messages, or on a whole store."""
