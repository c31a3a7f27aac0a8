"""Serving a `Filter` over sockets."""
