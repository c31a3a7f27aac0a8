"""`spamnb recipe`."""

from pathlib import Path

import click

from spamnb.errors import SettingsError

_PACKAGE = Path(__file__).parent.parent
# A wheel has them inside the package, and a checkout among its docs.
_FOLDERS = (_PACKAGE / "recipes", _PACKAGE.parent / "docs" / "recipes")


@click.command("recipe")
@click.argument("name", required=False)
def recipe_command(name: str | None) -> None:
    """Print a recipe for a mail program, or without NAME, list them.

    \b
    Example:
      spamnb recipe procmailrc
    """
    folder = next(filter(Path.is_dir, _FOLDERS))
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and path.suffix != ".md")
    recipes = {str(path.relative_to(folder)): path for path in files}
    if name is None:
        click.echo("\n".join(recipes))
    elif name in recipes:
        click.echo(recipes[name].read_bytes(), nl=False)
    else:
        raise SettingsError(f"no recipe is called {name!r}; `spamnb recipe` lists them")
