import re
import subprocess

import pytest
from helpers import BOGOFILTER, HAM, SPAM, STRANGE, counts, maildir, mbox, needs, run, write
from synthetic import messages

from spamnb import Filter


def ours(*arguments, **options):
    return run(*arguments, program=BOGOFILTER, **options)


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """A folder in which both programs have registered the same mail."""
    real, folder = needs("bogofilter"), tmp_path_factory.mktemp("twins")
    for program in (real, BOGOFILTER):
        for flag, label in (("-s", "spam"), ("-n", "ham")):
            done = run("-Cvd", folder, flag, program=program, input=mbox(messages(label, 60)))
            assert done.stderr.endswith(b" 60 messages\n")
    for name, data in {"s": SPAM, "h": HAM, "u": STRANGE, "box": mbox([SPAM, HAM])}.items():
        write(folder / name, data)
    maildir(folder / "dir", [SPAM])
    return real, folder


def shape(output, is_passthrough):
    """The output less its scores. bogofilter puts its header last, and spamnb first."""
    output = re.sub(rb"version=\S+", b"", output)
    output = re.sub(rb"[01]\.(\d{16})\b", b"P16", output)
    output = re.sub(rb"(?m)(?<=[SHU] )[\d.e-]+$|(?<==)[01]\.\d{6}", b"P", output)
    return sorted(filter(None, output.splitlines())) if is_passthrough else output


@pytest.mark.parametrize(
    "line",
    [
        *(f"{flags} < {name}" for flags in ("", "-e", "-v", "-t", "-T", "-p") for name in "shu"),
        *("-TT < s", "-pe < h", "-T -I h", "-T < box", "-TM < box", "-pM < box", "-l < s"),
        *(f"{flags} -B s u h" for flags in ("", "-t", "-T", "-TT", "-v", "-Te")),
        *("-T -B dir", "-T -B box", "-TM -B box", "-T s", "-sn < s", "-us < s"),
        *("-T -o 0.999,0 < u", "-T -o 0.01,0.001 < u", "--unicode=yes < h", "-T < /dev/null"),
        *("--passthrough --ham-true < h", "--fixed-terse-format --input-file=s", "-pI s -O out"),
        "--terse=yes --classify-mbox < box",
        "-T -b <<END\ns\nh\nEND",
    ],
)
def test_like_the_real_bogofilter(twins, line):
    real, folder = twins
    done = [
        run("-c", f"{program} -C -d . {line}", program="sh", cwd=folder, status=None)
        for program in (BOGOFILTER, real)
    ]
    passes = line.startswith(("-p", "--pass"))
    assert done[0].returncode == done[1].returncode
    assert shape(done[0].stdout, passes) == shape(done[1].stdout, passes)


def test_the_word_list_is_left_alone(tmp_path):
    words = write(tmp_path / "bogo" / "wordlist.db", b"theirs")
    ours("--register-spam", input=SPAM, env={"BOGOFILTER_DIR": str(words.parent)})
    assert words.read_bytes() == b"theirs" and counts(Filter(words.parent / "spamnb.db")) == (1, 0)


def test_passthrough_changes_only_its_header(trained, tmp_path):
    mail = SPAM.replace(b"\n", b"\r\n")
    header, _, rest = ours("-p", input=b"X-Bogosity: Ham\r\n" + mail).stdout.partition(b"\r\n")
    assert re.match(rb"X-Bogosity: Spam, tests=bogofilter, spamicity=0\.\d{6}, version=", header)
    assert rest == mail
    box = write(tmp_path / "box", mbox([SPAM, HAM]))
    ours("-peM", "-I", box, "-O", box)
    assert re.subn(rb"X-Bogosity.*\n", b"", box.read_bytes()) == (mbox([SPAM, HAM]), 2)


def test_claws_mail(trained, tmp_path):
    spam, ham = write(tmp_path / "1", SPAM), write(tmp_path / "2", HAM)
    with subprocess.Popen([BOGOFILTER, "-T", "-b"], stdin=-1, stdout=-1, bufsize=0) as process:
        for path, letter in ((spam, "S"), (ham, "H")):
            process.stdin.write(f"{path}\n".encode())
            assert process.stdout.readline().decode().startswith(f"{path} {letter} ")
    ours("-Sn", "-I", ham)
    ours("-s", "-b", input=f"{spam}\n{ham}\n".encode())
    assert counts(trained) == (62, 60)
    ours("-Sn", "-I", ham), ours("-N", "-I", spam)
    assert counts(trained) == (61, 61)
    ours("-S", "-I", spam)
    assert counts(trained) == (60, 61)


def test_update_never_overrides_a_person(trained):
    ours("-u", input=HAM, status=1), ours("-u", input=STRANGE, status=2)
    assert counts(trained) == (60, 61)
    trained.learn(SPAM, "ham"), trained.forget(HAM)
    ours("-u", "-o", "0,0", input=SPAM, status=1), ours("-u", input=HAM, status=1)
    assert counts(trained) == (60, 61)


@pytest.mark.parametrize(
    "flags", ["-pe", "-pu", "-ps", "-pM", "-p -o x", "-p --nope", "-R -p", "-psn"]
)
def test_the_message_comes_out_whatever_fails(db, flags):
    write(db, b"broken" * 100)
    mail = mbox([SPAM, HAM])
    out = ours(*flags.split(), input=mail, status=3).stdout
    assert re.subn(rb"X-Bogosity: Unsure.*\n", b"", out) == (mail, 2 if "M" in flags else 1)


@pytest.mark.parametrize("flag", ["-R", "-Q", "-H", "--min-dev"])
def test_other_flags_are_refused_by_name(db, flag):
    assert flag.encode() in ours("-p", flag, status=3).stderr


def test_version():
    assert b"bogofilter version" in ours("-V").stdout
