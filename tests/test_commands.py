import os
import pty
import pwd
import random
import re
import stat
import subprocess
import sys

import click
import pytest
from helpers import HAM, ROOT, SPAM, SPAMNB, STRANGE, counts, json_lines, maildir, mbox, run, write
from synthetic import messages

from spamnb import Filter, SettingsError
from spamnb.cli.entry import plain_filter_options
from spamnb.cli.main import cli


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize(("mail", "status"), [(SPAM, 0), (HAM, 1), (STRANGE, 2)])
def test_one_message_exits_with_its_verdict(trained, mail, status):
    result = trained.classify(mail)
    assert json_lines("classify", input=mail, status=status) == [
        {"source": "-", **{k: getattr(result, k) for k in ("verdict", "probability", "log_odds")}}
    ]


def test_several_messages_exit_0(trained):
    lines = json_lines("classify", input=mbox([HAM, STRANGE]))
    assert [(line["source"], line["verdict"]) for line in lines] == [
        ("-:1", "ham"),
        ("-:2", "unsure"),
    ]


@pytest.mark.parametrize(
    "arguments",
    [
        *([], ["nonsense"], ["classify", "--nope"], ["classify", "/nonexistent"], ["train"]),
        *(["classify", "--alpha", "0"], ["classify", "--ham-cutoff", "nan"], ["check"], ["export"]),
        *(["train", "--spam", "-", "--ham", "-"], ["retrain", "--spam", "-"], ["evaluate"]),
    ],
)
def test_every_error_exits_3(db, arguments):
    assert run(*arguments, status=3).stderr
    assert not db.exists()


def test_unwritable_results_exit_3(trained):
    run("-c", f"{SPAMNB} classify >/dev/full", program="sh", input=HAM, status=3)


def test_cutoffs_are_options(trained):
    run("classify", "--spam-cutoff", "0", "--ham-cutoff", "0", input=HAM, status=0)


def test_unsure_until_both_classes_are_learnt(spamnb):
    spamnb.learn(SPAM, "spam")
    (line,) = json_lines("classify", input=SPAM, status=2)
    assert (line["log_odds"], line["reason"]) == (0, "no ham learnt yet")


def test_classifying_writes_nothing(trained, db):
    before = db.read_bytes(), sorted(os.listdir(db.parent))
    for command in ("classify", "explain", "tokens", "stats"):
        run(command, input=SPAM)
    assert (db.read_bytes(), sorted(os.listdir(db.parent))) == before


def test_results_stream(trained):
    with subprocess.Popen([SPAMNB, "classify"], stdin=-1, stdout=-1, bufsize=0) as process:
        process.stdin.write(mbox([SPAM, HAM]))
        assert process.stdout.readline().startswith(b"spam")
        process.stdin.close()
        assert process.stdout.readline().startswith(b"ham")


def test_names_from_mail_cannot_steer_the_terminal(trained, tmp_path):
    box = maildir(tmp_path / "box")
    write(box / "cur" / os.fsdecode(b"a\x1b[2J\n\xff"), SPAM)
    assert run("classify", box).stdout.endswith(b"/cur/a?[2J??\n")


def test_progress_bar_on_a_terminal(db, tmp_path):
    terminal, theirs = pty.openpty()
    command = [SPAMNB, "train", "--spam", maildir(tmp_path / "box", messages("spam", 5))]
    subprocess.run(command, stderr=theirs, stdout=subprocess.DEVNULL, check=True)
    assert b"100%" in os.read(terminal, 9999)


def test_where_the_store_is(tmp_path):
    def where(*options, **environment):
        return json_lines("stats", *options, env=environment)[0]["db"]

    assert where("--db", "/a", SPAMNB_DB="/b") == "/a"
    assert where(SPAMNB_DB="/b", XDG_DATA_HOME="/c") == "/b"
    assert where(XDG_DATA_HOME="/c", HOME="/d") == "/c/spamnb/spamnb.db"
    assert where(XDG_DATA_HOME="relative", HOME="/d") == "/d/.local/share/spamnb/spamnb.db"
    assert where().startswith(pwd.getpwuid(os.geteuid()).pw_dir)


def test_everything_written_is_private(db, tmp_path):
    box = maildir(tmp_path / "box", [SPAM, HAM])
    index = write(tmp_path / "index", b"spam box/cur/00000.x:2,S\nham box/cur/00001.x:2,S\n")
    run("retrain", "--spam", box, umask=0)
    run("backup", db.parent / "backup", umask=0)
    outputs = ["--scores", db.parent / "scores", "--report", db.parent / "report"]
    run("evaluate", "--index", index, *outputs, umask=0)
    run("-c", f"{SPAMNB} export > {db.parent}/export", program="sh", umask=0)
    assert mode(db.parent) == 0o700 and {mode(file) for file in db.parent.iterdir()} == {0o600}


def test_config_file(tmp_path):
    folder = tmp_path / "home" / ".config" / "spamnb"
    maildir(folder / "junk", [SPAM])
    text = '\ufeffdb = "my.db"\r\nspam = "junk"\r\nspam-cutoff = 0.9\r\n'
    write(folder / "config.toml", text.encode())
    run("retrain")
    assert json_lines("stats")[0]["db"] == str(folder / "my.db") and counts(Filter()) == (1, 0)
    assert (Filter().settings.spam_cutoff, Filter(spam_cutoff=0.5).settings.spam_cutoff) == (
        0.9,
        0.5,
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"spam_cutof = 0.9", "'spam_cutof' (did you mean 'spam_cutoff'?)"),
        (b"alpha = true", "alpha must be a number"),
        (b"ham = [1]", "ham must be a list of paths"),
        (b"db = ", "Invalid value"),
        ("db = 'a'".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_config_is_named(tmp_path, text, cause):
    errors = run("--config", write(tmp_path / "c.toml", text), "stats", status=3).stderr.decode()
    assert cause in errors and "c.toml" in errors and errors.count("\n") == 1


@pytest.mark.parametrize("name", ["", "..", "../x", "a/b", "/etc/x", ".hidden", "a\0b", "x" * 300])
def test_a_user_name_cannot_leave_the_folder(db, name):
    with pytest.raises(SettingsError, match="bad user name"):
        Filter(user=name)


def test_a_user_is_scored_by_their_own_store_over_the_shared_one(trained, db):
    user = ("--user", "a@example.org")
    run("classify", *user, input=SPAM, status=0)
    run(*user, "train", "--ham", "-", input=SPAM)
    run("classify", *user, input=SPAM, status=1)
    assert (db.parent / "users" / "a@example.org.db").exists() and counts(trained) == (60, 60)


def test_delivery_imports_nothing_heavy(trained):
    for arguments in (["filter"], ["classify"], ["train", "--spam", "-"]):
        command = ["-X", "importtime", "-m", "spamnb", *arguments]
        imports = run(*command, program=sys.executable, input=SPAM).stderr
        assert not re.search(rb"\| +(numpy|sqlite_utils|multiprocessing|tomllib|regex)\n", imports)


def test_a_plain_filter_goes_without_click(trained, db):
    command = ["-X", "importtime", "-m", "spamnb", "--user", "ada", "filter", "--db", db]
    done = run(*command, program=sys.executable, input=SPAM)
    assert done.stdout.startswith(b"X-Spamnb: Spam") and b" click\n" not in done.stderr


def test_a_plain_filter_is_parsed_as_click_would(monkeypatch):
    given, pick = [], random.Random(0)
    monkeypatch.setattr("spamnb.cli.delivering.pass_through", lambda get, _: given.append(get()))
    for _ in range(3000):
        words = pick.choices(["filter", "--db", "--user", "--config", "a", "", "-h"], k=3)
        if (options := plain_filter_options(words)) is not None:
            cli.main(words, standalone_mode=False)
            assert {key: it for key, it in given[-1].items() if it is not None} == options
    assert len(given) > 50


def test_shell_completion():
    environment = {
        "_SPAMNB_COMPLETE": "bash_complete",
        "COMP_WORDS": "spamnb ret",
        "COMP_CWORD": "1",
    }
    assert run(env=environment).stdout == b"plain,retrain\n"


def test_every_command_and_option_is_documented():
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    context = click.Context(cli)
    for name in cli.list_commands(context):
        command = cli.get_command(context, name)
        assert f"spamnb {name}" in manual and f"spamnb {name}" in command.help
        for option in command.params:
            is_named = re.search(rf"{option.opts[-1]}(?![\w-])", manual)
            assert isinstance(option, click.Argument) or is_named, option


def test_the_readme_sample(db):
    sample = ROOT / "corpora" / "sample"
    run("train", "--spam", sample / "spam.mbox", "--ham", sample / "ham.mbox")
    lines = json_lines("classify", sample / "new-spam.eml", sample / "new-ham.eml")
    assert [line["verdict"] for line in lines] == ["spam", "ham"]


def test_train_takes_a_wildcard_under_one_label(spamnb, tmp_path):
    files = [write(tmp_path / str(n), mail) for n, mail in enumerate(messages("spam", 3))]
    assert b"spam or ham?" in run("train", "--ham", files[0], "--spam", *files[1:], status=3).stderr
    run("train", "--spam", *files)
    assert counts(spamnb) == (3, 0)


def test_the_library_takes_text_but_not_a_path_for_a_message(trained, tmp_path):
    assert trained.filter(SPAM.decode()) == trained.filter(SPAM)
    with pytest.raises(TypeError, match="bytes or str"):
        trained.learn(write(tmp_path / "mail", SPAM), "spam")


def test_each_recipe_can_be_printed():
    names = run("recipe").stdout.decode().split()
    assert "procmailrc" in names and "postfix/main.cf" in names
    assert run("recipe", names[0]).stdout == (ROOT / "docs/recipes" / names[0]).read_bytes()
    run("recipe", "../../README.md", status=3)


def test_a_recipe_of_several_files_can_be_copied(tmp_path):
    assert b"==> dovecot/sieve/deliver.sieve <==" in run("recipe", "dovecot").stdout
    run("recipe", "dovecot/", "--into", tmp_path)
    run("-r", tmp_path / "dovecot", ROOT / "docs/recipes/dovecot", program="diff")
    assert os.access(write(tmp_path / "dovecot" / "install", b"edited"), os.X_OK)
    run("recipe", "dovecot", "--into", tmp_path, status=3), run("recipe", "dove", status=3)
    assert (tmp_path / "dovecot" / "install").read_bytes() == b"edited"
