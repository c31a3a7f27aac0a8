"""Thin commands over `Filter`: spamnb's own, and bogofilter's command line."""
