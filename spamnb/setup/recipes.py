"""Where the recipes lie."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# A wheel has them inside the package, and a checkout among its docs.
_FOLDERS = (_PACKAGE / "recipes", _PACKAGE.parent / "docs" / "recipes")


def recipes() -> dict[str, Path]:
    folder = next(filter(Path.is_dir, _FOLDERS))
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and path.suffix != ".md")
    return {str(path.relative_to(folder)): path for path in files}
