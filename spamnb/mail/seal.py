"""The seal on spamnb's own digest. It covers the text, so copying the header gains nothing."""

from typing import NamedTuple

SEAL_HEADER = "X-Spamnb-Digest"


class Seal(NamedTuple):
    claimed: str
    text: str

    def is_made_with(self, key: bytes) -> bool:
        import hmac

        return bool(key) and hmac.compare_digest(
            self.claimed.encode(), seal(self.text, key).encode()
        )


def seal(text: str, key: bytes) -> str:
    """Mail servers may wrap lines anew, so spacing doesn't count."""
    import hmac

    return hmac.digest(key, "".join(text.split()).encode(errors="replace"), "sha256")[:16].hex()
