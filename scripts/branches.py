"""Show that each branch of the code that chooses labels matters.

In a copy of the package, each `if` is made false in turn, and the tests must then fail. The seeded
simulation of people comes first, so the last column shows what it catches.
"""

import ast
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from common import print_table

_ROOT = Path(__file__).parent.parent
_FILES = (
    "jobs/follow/events.py",
    "jobs/follow/policy.py",
    "engine/labels.py",
    "engine/last_word.py",
)
_TESTS = {
    "engine/last_word.py": ["tests/test_trust.py", "tests/test_model.py"],
    "others": ["tests/test_people.py", "tests/test_retrain.py", "tests/test_policy.py"],
}


def switched_off(source: str) -> Iterator[tuple[int, str]]:
    """Each branch's line, with the source in which it is never taken."""
    tree = ast.parse(source)
    branches = [node for node in ast.walk(tree) if isinstance(node, ast.If)]
    for node in sorted(branches, key=lambda each: each.lineno):
        test = node.test
        node.test = ast.BoolOp(ast.And(), [test, ast.Constant(False)])  # it may assign a name
        yield node.lineno, ast.unparse(tree)
        node.test = test


def first_failure(folder: Path, tests: list[str]) -> str | None:
    command = [sys.executable, "-m", "pytest", "-xq", "--tb=no", *tests]
    env = os.environ | {
        "PYTHONPATH": str(folder),
        "SPAMNB_SEEDS": "4",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    found = re.search(r"(?m)^(?:FAILED|ERROR) tests/([\w.:]+)", done.stdout)
    return found[1] if found else None


@click.command()
@click.argument("names", nargs=-1)
def main(names: tuple[str, ...]) -> None:
    """NAMES are files in the package. It exits 1 if some branch isn't missed."""
    unmissed = []

    def rows(folder: Path) -> Iterator[list[object]]:
        for name in names or _FILES:
            file = folder / "spamnb" / name
            source = file.read_text()
            for line, changed in switched_off(source):
                file.write_text(changed)
                failure = first_failure(folder, _TESTS.get(name, _TESTS["others"]))
                if not failure:
                    unmissed.append(line)
                yield [f"{name}:{line}", failure or "NONE"]
            file.write_text(source)

    with TemporaryDirectory() as scratch:
        ignored = shutil.ignore_patterns(".*", "__pycache__")
        shutil.copytree(_ROOT, scratch, ignore=ignored, dirs_exist_ok=True)
        print_table(["Branch", "First test to fail"], rows(Path(scratch)))
    sys.exit(bool(unmissed))


if __name__ == "__main__":
    main()
