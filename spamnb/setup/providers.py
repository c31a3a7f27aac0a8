"""What is known of mail providers."""

from typing import NamedTuple


class Provider(NamedTuple):
    """A mail provider. `domains` are the first labels of its addresses' domains, or whole ones."""

    host: str
    domains: tuple[str, ...]
    advice: str
    needs_token: bool = False


_PROVIDERS = (
    Provider(
        "imap.gmail.com",
        ("gmail.com", "googlemail.com"),
        "Gmail needs an app password, not your usual one. Turn on 2-Step Verification, and make\n"
        "one at https://myaccount.google.com/apppasswords.",
    ),
    Provider(
        "imap.mail.me.com",
        ("icloud.com", "me.com", "mac.com"),
        "iCloud needs an app-specific password, not your usual one. Make one under Sign-In and\n"
        "Security at https://account.apple.com. If the login fails, try the name before the @.",
    ),
    Provider(
        "imap.mail.yahoo.com",
        ("yahoo", "ymail.com"),
        "Yahoo needs an app password, not your usual one. Make one on your Account Security page.",
    ),
    Provider(
        "imap.fastmail.com",
        ("fastmail.com", "fastmail.fm"),
        "Fastmail needs an app password, not your usual one. Make one under Privacy & Security.",
    ),
    Provider(
        "outlook.office365.com",
        ("outlook", "hotmail", "live", "msn.com"),
        "Outlook takes no password, only OAuth tokens. The helper oama gets and renews them:\n"
        "  1. Install it from https://github.com/pdobsan/oama, and run `oama printenv` once.\n"
        "  2. In ~/.config/oama/config.yaml, give the service `microsoft` a client_id and\n"
        "     client_secret. Ask your organisation, or register an application with Microsoft.\n"
        "  3. Run `oama authorize microsoft {address}`, and log in with your browser.",
        needs_token=True,
    ),
)


def suggested_host(address: str) -> str:
    domain = address.rpartition("@")[2].lower()
    names = {domain, domain.partition(".")[0]}
    known = (each.host for each in _PROVIDERS if not names.isdisjoint(each.domains))
    return next(known, f"imap.{domain}" if "@" in address else "")


def provider_at(host: str) -> Provider | None:
    return next((each for each in _PROVIDERS if each.host == host.lower()), None)
