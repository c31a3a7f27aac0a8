"""Thin click commands over `Filter`."""
