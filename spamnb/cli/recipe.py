"""`spamnb recipe`."""

import shutil
from pathlib import Path

import click

from spamnb.errors import SettingsError
from spamnb.setup.recipes import recipes as shipped_recipes


@click.command("recipe")
@click.argument("name", required=False)
@click.option(
    "--into",
    type=click.Path(path_type=Path),
    metavar="FOLDER",
    help="Copy its files there instead.",
)
def recipe_command(name: str | None, into: Path | None) -> None:
    """Print a recipe for a mail program, or without NAME, list them.

    \b
    Example:
      spamnb recipe procmailrc
      spamnb recipe dovecot --into .
    """
    recipes = shipped_recipes()
    if name is None and into is None:
        click.echo("\n".join(recipes))
        return
    wanted = (name or "").rstrip("/")
    chosen = [each for each in recipes if each == wanted or each.startswith(f"{wanted}/")]
    if not chosen:
        raise SettingsError(f"no recipe is called {name or ''!r}; `spamnb recipe` lists them")
    if into is None:
        for each in chosen:
            if len(chosen) > 1:
                click.echo(f"==> {each} <==")
            click.echo(recipes[each].read_bytes(), nl=False)
        return
    for each in chosen:
        if (into / each).exists():
            raise SettingsError(f"{into / each}: is there already")
    for each in chosen:
        (into / each).parent.mkdir(parents=True, exist_ok=True)
        click.echo(shutil.copy(recipes[each], into / each))
