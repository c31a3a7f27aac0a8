"""Choosing the messages worth asking a person about, and finding a message again."""
