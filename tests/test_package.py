"""The package as people install it."""

import subprocess
import sys
import zipfile

import pytest
from helpers import ROOT, needs, run
from man_pages import pages


@pytest.mark.parametrize("name", pages())
def test_a_manual_page_is_current_and_renders_cleanly(name):
    assert (ROOT / "man" / name).read_text() == pages()[name], "run scripts/man_pages.py"
    shown = run("-man", "-ww", "-Tascii", "-P-cbou", ROOT / "man" / name, program=needs("groff"))
    assert shown.stderr == b"" and b"spam_cutoff" in shown.stdout.replace(b"-", b"_")


def test_the_wheel_holds_the_manual_pages_and_the_recipes(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    (wheel,) = tmp_path.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    shared = {name.partition(".data/data/")[2] for name in names}
    assert {f"share/man/man{name[-1]}/{name}" for name in pages()} <= shared
    assert {f"spamnb/recipes/{name}" for name in run("recipe").stdout.decode().split()} <= set(
        names
    )
