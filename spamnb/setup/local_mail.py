"""Finding a person's mail on this machine, and the recipe that would filter it."""

import getpass
import os
import shlex
from pathlib import Path

from spamnb.setup.recipes import recipes
from spamnb.sources.folders import Folder, Skipped, walk
from spamnb.sources.neighbours import folder_set_of
from spamnb.sources.roles import Role, role_of_name


def find_inbox() -> str | None:
    home = Path.home()
    maildirs = [home / name for name in ("Maildir", ".maildir", "Mail", "mail")]
    maildirs += [folder / name for folder in maildirs for name in ("INBOX", "Inbox")]
    mboxes = [os.environ.get("MAIL", ""), f"/var/mail/{getpass.getuser()}", f"{home}/mbox"]
    found = [str(each) for each in maildirs if (each / "cur").is_dir()]
    found += filter(os.path.exists, mboxes)
    return found[0] if found else None


def find_folder(inbox: str, role: Role) -> str | None:
    """Find the folder for a role: in the inbox, beside it, or where programs keep mboxes."""
    places = [Path(inbox), Path(inbox).parent, Path.home() / "Mail", Path.home() / "mail"]
    for place in places:
        # Beside /var/mail/NAME lies other people's mail.
        is_own = place == Path(inbox) or place.is_relative_to(Path.home())
        if is_own and place.is_dir() and os.access(place, os.R_OK):
            for each in sorted(place.iterdir()):
                is_alike = (each / "cur").is_dir() == os.path.isdir(inbox)
                if is_alike and role_of_name(each.name) == role:
                    return str(each)
    return None


def ham_paths(inbox: str) -> list[str]:
    """The inbox, and the directory around it if that holds nothing but Maildirs."""
    if (around := folder_set_of(inbox)) and all(map(_has_no_loose_files, walk(around))):
        return [inbox, around]
    return [inbox]


def _has_no_loose_files(found: Folder | Skipped) -> bool:
    return not isinstance(found, Folder) or found.kind == "maildir" or not found.names


def usual_junk(inbox: str) -> str:
    return os.path.join(inbox, ".Junk") if os.path.isdir(inbox) else f"{Path.home()}/mail/Junk"


def create_like(inbox: str, path: str) -> None:
    if os.path.isdir(inbox):
        for box in ("", "cur", "new", "tmp"):
            Path(path, box).mkdir(0o700, parents=True, exist_ok=True)
    else:
        Path(path).parent.mkdir(0o700, parents=True, exist_ok=True)
        Path(path).touch(0o600)


def procmail_recipe(inbox: str, junk: str, command: list[str]) -> str:
    """The shipped procmail recipe, with this person's paths."""
    is_maildir = os.path.isdir(inbox)
    ending, lock = ("/", "") if is_maildir else ("", ":")
    unsure = os.path.join(
        os.path.dirname(junk), ".Unsure" if os.path.basename(junk).startswith(".") else "Unsure"
    )
    changes = {
        "MAILDIR=$HOME/Maildir\n": "",
        "$MAILDIR/": shlex.quote(inbox + ending),
        "| spamnb filter": f"| {shlex.join([*command, 'filter'])}",
        ".Junk/": shlex.quote(junk + ending),
        ".Unsure/": shlex.quote(unsure + ending),
        ":0\n": f":0{lock}\n",
        ":0 a\n": f":0 a{lock}\n",
        ":0 E\n": f":0 E{lock}\n",
    }
    text = recipes()["procmailrc"].read_text()
    for usual, own in changes.items():
        text = text.replace(usual, own)
    return text
