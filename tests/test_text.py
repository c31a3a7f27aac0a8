"""Plain text and tables."""

import csv
import io
import json
import subprocess

import pytest
from helpers import SPAMNB, counts, json_lines, run, running, write

from spamnb import Filter, Table, Text

ROWS = [
    ("spam", 'Win £900, "free" entry; call 09061701461'),
    ("ham", "Subject: lunch at noon, or later?"),
    ("spam", "Cheap pills at www.pills.example now"),
    ("ham", '"On my way home now'),
]


def delimited(rows, **dialect):
    csv.writer(out := io.StringIO(), **dialect).writerows(rows)
    return out.getvalue()


FORMS = {
    "csv": delimited([("label", "text"), *ROWS]),
    "no header": delimited(ROWS),
    "semicolons, mark": "\ufeff" + delimited([("A", "B"), *ROWS], delimiter=";"),
    "title": "Export,\n\n" + delimited([("Class", "Comment"), *ROWS, ("", "")]),
    "spare columns": "v1,v2,,\r\n" + delimited([(*row, "", "") for row in ROWS]),
    "numbers": delimited(
        [("id", "body", "y"), *((n + 7, t, int(k == "spam")) for n, (k, t) in enumerate(ROWS))]
    ),
    "bare tabs": "".join(f"{label.upper()}\t{text}\n" for label, text in ROWS),
    "quoted tabs": delimited([(k, t.replace(" ", "\n", 1)) for k, t in ROWS], delimiter="\t"),
    "json": "\n".join(json.dumps({"is_spam": k == "spam", "note": t}) for k, t in ROWS),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_teaches_and_scores_the_same(form, spamnb, tmp_path):
    table = Table(write(tmp_path / "t", FORMS[form].encode()))
    assert spamnb.train_table(table).new == 4
    (plain := Filter(":memory:")).learn_texts(row[::-1] for row in ROWS)
    wanted = [each.log_odds for each in plain.classify_many(Text(text) for _, text in ROWS)]
    assert [each.log_odds for each in spamnb.classify_table(table)] == pytest.approx(wanted)
    assert all(spamnb.forget(Text(text), label) for label, text in ROWS)


@pytest.mark.parametrize(
    "data, said",
    [
        (b"label,text\n" + b"ham,hi there\n" * 2500 + b"maybe,so\n", b"row 2502"),
        (b"a,b,c\nspam,one two,three four\n", b"1 'a', 2 'b', 3 'c'"),
        (FORMS["csv"].encode("latin-1"), b"line 2 is not utf-8"),
        (FORMS["csv"].encode("utf-16"), b"--encoding"),
        (b'label,text\nham,hi\nspam,"never closed\nham,x\n', b"row 3"),
    ],
    ids=["label", "columns", "latin-1", "utf-16", "quote"],
)
def test_a_bad_table_teaches_nothing(spamnb, data, said):
    assert said in run("train", "--table", "-", input=data, status=3).stderr
    assert counts(spamnb) == (0, 0)


def test_options_name_columns_and_charset(spamnb):
    data = "a,b,c\nspam,one two,thrée four\n".encode("utf-16")
    options = ["--text-column", "3", "--label-column", "A", "--encoding", "utf-16"]
    run("train", "--table", "-", *options, input=data)
    assert spamnb.forget(Text("thrée four"), "spam")


@pytest.mark.parametrize("form", ["csv", "bare tabs", "json"])
def test_a_table_is_not_mail(spamnb, form):
    assert b"--table" in run("train", "--spam", "-", input=FORMS[form].encode(), status=3).stderr


def test_text_is_never_read_as_mail(spamnb):
    post = b"Message-ID: cheap pills\n"
    assert b"\npills\n" in run("tokens", "--text", input=post).stdout
    run("train", "--text", "--spam", "-", input=post)
    run("train", "--text", "--ham", "-", input=b"see you at noon")
    run("classify", "--text", input=post, status=0)
    assert json_lines("explain", "--text", input=post)[0]["verdict"] == "spam"
    assert b"1 forgotten" in run("forget", "--text", input=post).stdout


def test_a_pipe_gets_each_answer_before_the_next_row(spamnb):
    spamnb.learn_texts(row[::-1] for row in ROWS)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with running(SPAMNB, "classify", "--table", "-", "--json", **pipes) as process:
        for number, line in enumerate([b'{"text": "hi"}', b"nonsense", b'{"text": ""}'], 1):
            process.stdin.write(line + b"\n")
            answer = json.loads(process.stdout.readline())
            assert answer["source"] == f"-:{number}" and ("reason" in answer) == (number == 2)


def test_evaluate(db):
    assert (
        b"4 (2 spam, 2 ham)" in run("evaluate", "--table", "-", input=FORMS["csv"].encode()).stdout
    )


def test_accents_count_however_they_are_composed(spamnb):
    composed, apart = Text("caf\xe9 cr\xe8me"), Text("cafe\u0301 cre\u0300me")
    assert spamnb.tokens(composed) == spamnb.tokens(apart)
    assert [spamnb.learn(each, "ham") for each in (composed, apart)] == ["new", "known"]
