"""The steps of `spamnb setup` for an account at a provider."""

import os
import shlex
import sys
from typing import Any

import click

from spamnb.account import SECRET_KEYS, Account, account_from
from spamnb.cli.asking import Asker
from spamnb.cli.imap import show_moves, show_progress
from spamnb.cli.learning import show_summary
from spamnb.cli.outputs import echo_table
from spamnb.cli.process import EXIT_ERROR
from spamnb.errors import MailboxError, printable
from spamnb.filter import Filter
from spamnb.setup import passwords, providers
from spamnb.setup.config_file import ConfigFile
from spamnb.setup.folder_roles import ROLES, FolderRoles
from spamnb.setup.service import service_for
from spamnb.sources.imap.connection import LoginError, connected
from spamnb.sources.imap.secret import secret_of

_TRIES = 3
_DIGEST_DAYS = 7
# Takes any earlier way of finding the password out of an account's settings.
_NO_SECRET = dict.fromkeys(SECRET_KEYS)


def set_up_provider(
    asker: Asker, address: str, file: ConfigFile, options: dict[str, Any], command: list[str]
) -> int:
    """Set up an account at a mail provider.

    Nothing is saved before the login has worked, and nothing moved before it has been shown.
    """
    answers, folder = asker.answers, os.path.dirname(file.path)
    host = _host(asker, address, file.account(address).get("host"))
    before = file.account(address, host)
    values = before | {"host": host, "user": address}
    values["port"] = answers["port"] or before.get("port")
    if answers["ca_file"]:
        values["ca_file"] = os.path.abspath(answers["ca_file"])
    for tries_left in reversed(range(_TRIES)):
        password = _password(asker, values)
        try:
            account = _account(values, folder)
            secret = password or secret_of(account)
            with connected(account, secret) as client:
                roles = FolderRoles(client, account)
            break
        except LoginError as error:
            if asker.is_scripted or not tries_left:
                raise
            click.echo(printable(str(error)), err=True)
            values |= _NO_SECRET
    click.echo(f"Logged in to {printable(host)}.\n")
    _correct_roles(asker, roles)
    if roles.to_create:
        with connected(account, secret) as client:
            client.create_folder(roles.to_create)
            client.subscribe_folder(roles.to_create)
    values |= roles.settings() | _extras(asker, before, file.get("digest_days") or 0)
    if password:
        values |= _NO_SECRET | passwords.keep(account, password, folder, answers["keyring"])
        place = "your keyring" if values["keyring"] else passwords.file_for(account, folder)
        click.echo(f"The password is kept in {place}")
    file.set_account(values)
    file.save()
    click.echo(f"Saved {file.path}\n")
    with Filter(**options, imap=[_account(values, folder)]) as spamnb:
        if (may_move := _first_run(asker, spamnb)) is None:
            return EXIT_ERROR
    _offer_service(asker, [*command, "imap"], may_move)
    click.echo("\nLater, `spamnb review` asks about doubtful mail, and `spamnb status` reports.")
    return 0


def _host(asker: Asker, address: str, saved: str | None) -> str:
    suggestion = saved or providers.suggested_host(address)
    if asker.is_scripted and not saved and not asker.answers["host"]:
        raise click.UsageError(f"give --host, which gets your password; it may be {suggestion}")
    host = asker.text("host", "The IMAP server, to which your password will be sent", suggestion)
    if provider := providers.provider_at(host):
        click.echo(f"\n{provider.advice.format(address=address)}\n")
    return host


def _password(asker: Asker, values: dict[str, Any]) -> str | None:
    """The password, or None if a setting, which this may add to `values`, says where it is."""
    answers, provider = asker.answers, providers.provider_at(values["host"])
    given = {key: answers[key] for key in ("password_command", "token_command") if answers[key]}
    if given:
        values |= _NO_SECRET | given
        return None
    if answers["password_stdin"]:
        if password := sys.stdin.readline().rstrip("\r\n"):
            return password
        raise MailboxError("there is no password on stdin")
    if any(map(values.get, SECRET_KEYS)) and asker.confirms("Use the saved password?", True):
        return None
    values |= _NO_SECRET
    if provider and provider.needs_token:
        question = "The command that prints a token"
        suggestion = f"oama access {shlex.quote(values['user'])}"
        values["token_command"] = asker.text("token_command", question, suggestion)
        return None
    if asker.is_scripted:
        raise click.UsageError("give --password-stdin, --password-command or --token-command")
    return str(click.prompt("Password", hide_input=True))


def _account(values: dict[str, Any], folder: str) -> Account:
    table = {key: value for key, value in values.items() if value is not None}
    if table.keys().isdisjoint(SECRET_KEYS):  # the password has yet to be kept anywhere
        table["keyring"] = True
    return account_from(table, folder)


def _correct_roles(asker: Asker, roles: FolderRoles) -> None:
    for correction in asker.answers["role"]:
        name, _, role = correction.rpartition("=")
        roles.set(name, role)
    while True:
        listed = roles.listed()
        rows = [(n, name, role, ROLES[role]) for n, (name, role) in enumerate(listed, 1)]
        echo_table(("", "Folder", "Role", ""), rows)
        if asker.is_scripted:
            return
        question = "\nA folder's number to change its role, or 0 if all are right"
        if not (number := click.prompt(question, 0, type=click.IntRange(0, len(rows)))):
            return
        name, _ = listed[number - 1]
        try:
            roles.set(name, click.prompt("Its role", type=click.Choice(ROLES)))
        except MailboxError as error:
            click.echo(printable(str(error)), err=True)


def _extras(asker: Asker, before: dict[str, Any], usual_days: int) -> dict[str, Any]:
    """Ask about the Unsure folder and the digest. A second run suggests the earlier choices.

    `usual_days` are between the digests of an account that doesn't set its own.
    """
    question = "File doubtful mail in a folder called Unsure? That keeps out much more spam"
    has_unsure = asker.agrees("unsure", question, "unsure" in before or not before)
    extras = {"unsure": before.get("unsure", "Unsure") if has_unsure else None}
    days, saved_days = asker.answers["digest_days"], before.get("digest_days", usual_days)
    if days is None:
        question = "Put a weekly digest in your inbox, with what was filed away but may be good?"
        has_digest = asker.confirms(question, bool(saved_days) or not before)
        days = (saved_days or _DIGEST_DAYS) if has_digest else 0
    if days != saved_days:
        extras["digest_days"] = days
    return extras


def _first_run(asker: Asker, spamnb: Filter) -> bool | None:
    """Show a dry run, and return whether mail may be moved, or None after a failure."""
    (report,) = spamnb.imap(dry_run=True, progress=show_progress, insist=True)
    may_move = False
    if not report.errors:
        show_summary(report.learnt)
        show_moves(report, dry_run=True)
        count = len(report.moved) + len(report.unsure)
        click.echo(printable(report.hindrance or f"It would move {count} of the last week's mail."))
        may_move = asker.agrees("move", "Go ahead, and filter this account?", True)
    if may_move:
        (report,) = spamnb.imap(insist=True)
        if count := len(report.moved) + len(report.unsure):
            click.echo(f"Moved {count}. `spamnb imap --undo` puts them back.")
    for error in report.errors:
        click.echo(printable(f"spamnb: {report.account}: {error}"), err=True)
    return None if report.errors else may_move


def _offer_service(asker: Asker, command: list[str], may_move: bool) -> None:
    service = service_for([*command, "--watch"])
    question = "Install a service that filters new mail as it arrives?"
    if not service or not asker.agrees("service", question, may_move and not asker.is_scripted):
        click.echo(
            f"To filter new mail as it arrives, keep this running: {shlex.join(command)} --watch"
        )
    elif service.install():
        click.echo(f"Installed and started {service.path}")
    else:
        steps = " && ".join(map(shlex.join, service.commands[1:]))
        click.echo(f"Installed {service.path}, but it couldn't be started. Try: {steps}")
