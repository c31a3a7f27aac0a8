"""Registered domains, by the Public Suffix List. Its rules are loaded one top level at a time."""

import os
from functools import cache, lru_cache

import publicsuffixlist

from spamnb.memo import by_text


@by_text
def registered_domain(host: str) -> str:
    """example.co.uk for www.example.co.uk. `host` is in lower case."""
    host = host.strip(".")
    if host.count(".") < 2 or (top := host.rpartition(".")[2]).isdigit():
        return host
    return _rules_under(top).privatesuffix(host) or host


@lru_cache(maxsize=256)
def _rules_under(top: str) -> publicsuffixlist.PublicSuffixList:
    """Parsing the whole list would take half as long as Python's start."""
    *befores, _ = _all_rules().split(f".{top}\n".encode())
    lines = [before[before.rfind(b"\n") + 1 :].decode() + f".{top}" for before in befores]
    return publicsuffixlist.PublicSuffixList([top, *lines], accept_encoded_idn=False)


@cache
def _all_rules() -> bytes:
    with open(os.fspath(publicsuffixlist.PSLFILE), "rb") as file:
        return file.read()
