"""Features sorted under plain names, for people."""

# Each name, with what its features are.
GROUPS = {
    "sender": "signs of who sent it",
    "route": "signs of how it was made and travelled",
    "subject": "words",
    "text": "words and marks",
    "links": "words of addresses",
}
_BY_PREFIX = {
    **dict.fromkeys(
        "from reply-to sender return-path organization relation dkim-signature".split(), "sender"
    ),
    **dict.fromkeys(("mark", "hidden", "quoted", "alt", "filename", "stem", "shape"), "text"),
    "subject": "subject",
    "link": "links",
}


def group_of(feature: str) -> str:
    prefix, colon, rest = feature.partition(":")
    if prefix == "relation" and rest.startswith("link"):
        return "links"
    return _BY_PREFIX.get(prefix, "route") if colon else "text"
