"""`spamnb setup`, and its steps for local mail."""

import os
import shlex
from typing import Any

import click

from spamnb.cli.asking import Asker
from spamnb.cli.learning import progress_bar, show_summary
from spamnb.cli.options import PATH, chosen_options, store_options
from spamnb.cli.setup_provider import set_up_provider
from spamnb.errors import MailboxError
from spamnb.filter import Filter
from spamnb.settings import SYSTEM_CONFIG, Settings, config_home, load_settings
from spamnb.setup import local_mail
from spamnb.setup.config_file import ConfigFile
from spamnb.setup.service import own_command


@click.command("setup")
@click.option("--address", help="Your address at a provider.")
@click.option("--host", help="Its IMAP server.")
@click.option("--port", type=click.IntRange(1, 65535), help="The server's port. [default: 993]")
@click.option("--ca-file", type=PATH, help="A private authority's certificate.")
@click.option("--password-stdin", is_flag=True, help="Read the password from stdin.")
@click.option("--password-command", metavar="COMMAND", help="One that prints the password.")
@click.option("--token-command", metavar="COMMAND", help="One that prints an OAuth2 token.")
@click.option(
    "--keyring/--no-keyring", default=True, help="Or keep the password in a private file."
)
@click.option("--role", multiple=True, metavar="FOLDER=ROLE", help="Correct a folder's role.")
@click.option("--unsure/--no-unsure", default=None, help="File doubtful mail in Unsure.")
@click.option("--digest-days", type=click.IntRange(0), help="Between digests; 0 is none.")
@click.option("--move/--no-move", default=None, help="Move the spam that is there now.")
@click.option("--service/--no-service", default=None, help="Install a service that keeps watch.")
@click.option("--local", is_flag=True, help="Your mail is on this machine.")
@click.option("--inbox", type=PATH, help="The local Maildir or mbox.")
@click.option("--junk", type=PATH, help="The local folder of spam.")
@click.option("-y", "--yes", is_flag=True, help="Ask nothing, and take each suggestion.")
@store_options
def setup_command(db: str | None, user: str | None, config: str | None, **answers: Any) -> int:
    """Get from nothing to a running filter, with a few questions. It can be run again.

    \b
    Examples:
      spamnb setup
      spamnb setup --yes --address me@example.org --host imap.example.org --password-stdin
    """
    asker, chosen = Asker(answers), chosen_options({"db": db, "user": user, "config": config})
    file = _config_file(chosen["config"])
    # Services, cron and procmail don't get this shell's variables.
    if chosen["db"] or os.environ.keys() & {"SPAMNB_DB", "XDG_DATA_HOME"}:
        file.set(db=_saved_settings(file, chosen["db"]).db)
    options = {"config": file.path, "db": chosen["db"], "user": chosen["user"]}
    command = own_command() + (["--user", chosen["user"]] if chosen["user"] else [])
    if chosen["config"] or "XDG_CONFIG_HOME" in os.environ:
        command += ["--config", file.path]
    if answers["local"] or answers["inbox"] or not (address := _address(asker, file)):
        return _set_up_local(asker, file, options, command)
    return set_up_provider(asker, address, file, options, command)


def _config_file(given: str | None) -> ConfigFile:
    if given and not os.path.exists(given):
        return ConfigFile(os.path.abspath(given))
    found = load_settings(given).config
    if found and (given or found != SYSTEM_CONFIG):
        return ConfigFile(found)
    return ConfigFile(os.path.join(config_home(), "spamnb", "config.toml"), model=found)


def _saved_settings(file: ConfigFile, db: str | None = None) -> Settings:
    return load_settings(file.path if os.path.exists(file.path) else os.devnull, db=db)


def _address(asker: Asker, file: ConfigFile) -> str | None:
    suggestion = file.first_user() or ("local" if file.get("ham") else None)
    question = 'Your address at a mail provider, or "local" for mail on this machine'
    address = asker.text("address", question, suggestion)
    return None if address.strip('"').lower() == "local" else address


def _set_up_local(
    asker: Asker, file: ConfigFile, options: dict[str, Any], command: list[str]
) -> int:
    before = _saved_settings(file)
    suggestion = before.ham[0] if before.ham else local_mail.find_inbox()
    inbox = _path(asker.text("inbox", "Your inbox, a Maildir or an mbox", suggestion))
    if not os.path.exists(inbox):
        raise MailboxError(f"{inbox}: there is no mailbox here")
    suggestion = before.spam[0] if before.spam else local_mail.find_folder(inbox, "junk")
    junk = _path(asker.text("junk", "Your spam folder", suggestion or local_mail.usual_junk(inbox)))
    if not os.path.exists(junk):
        local_mail.create_like(inbox, junk)
    found = {"ham": inbox, "spam": junk, "sent": local_mail.find_folder(inbox, "sent")}
    for key, path in found.items():
        listed = getattr(before, key)
        if path and path not in map(_path, listed):
            file.set(**{key: [path, *listed]})
    if not before.ham:  # a later run mustn't bring back what the person has taken out
        file.set(ham=local_mail.ham_paths(inbox))
        if file.get("subfolders") is None:
            file.set(subfolders=True)
    file.save()
    click.echo(f"Saved {file.path}\n")
    with Filter(**options) as spamnb, progress_bar(True) as progress:
        settings = spamnb.settings
        summary = spamnb.train(settings.spam, settings.ham, progress, sent=settings.sent)
    show_summary(summary)
    click.echo("\nTo filter new mail, put this in ~/.procmailrc (`spamnb recipe` lists others):\n")
    click.echo(local_mail.procmail_recipe(inbox, junk, command))
    click.echo("To keep it learning from how you sort your mail, add this with `crontab -e`:\n")
    click.echo("*/15 * * * * " + shlex.join([*command, "retrain"]).replace("%", r"\%"))
    return 0


def _path(text: str) -> str:
    return os.path.abspath(os.path.expanduser(text))
