"""Plain text and tables."""

import csv
import io
import json
import subprocess
import sys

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
        [
            ("id", "body", "is_spam"),
            *((n + 7, t, int(k == "spam")) for n, (k, t) in enumerate(ROWS)),
        ]
    ),
    "blank lines first": "\n" * 300 + ",,\n" * 30_000 + delimited(ROWS),
    "yes and no": delimited(
        [("Note", "Spam?"), *((t, "Yes" if k == "spam" else "No") for k, t in ROWS)]
    ),
    "t and f": delimited([("note", "isSpam"), *((t, "ft"[k == "spam"]) for k, t in ROWS)]),
    "a tick box": delimited(
        [("Agreed", "Note", "Kind"), *((int(k == "ham"), t, k) for k, t in ROWS)]
    ),
    "a page's title": delimited(
        [("Comment", "Your message", "label"), *(("Jam", t, k) for k, t in ROWS)]
    ),
    "backslashes": delimited(ROWS, quoting=csv.QUOTE_ALL, doublequote=False, escapechar="\\"),
    "nested": "\n".join(
        json.dumps({"form": {"name": "A", "body": t}, "label": k}) for k, t in ROWS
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
    wanted = [each.log_odds for each in plain.classify_many(text for _, text in ROWS)]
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
        (FORMS["csv"].encode("utf-16-le"), b"--encoding"),
        (b"text,comment_approved\nhi,1\nbuy,spam\nso,0\n", b"--label-column"),
        (b"text,label\nhi,1\nbuy,spam\nso,0\n", b"--ham-value"),
        (b"text,label\n" + b"hi there my friend,1\n" * 9000 + b"buy,spam\n", b"row 9002"),
        (b"text,newsletter\nhi there,1\nbuy now,0\n", b"--label-column"),
        (b"id,text,y\n1,hi there,1\n2,buy now,0\n", b"3 'y'"),
        (
            b"post,details,label\nJam today,how long should the dough rest,ham\n",
            b"--text-column",
        ),
        (b'{"text": ["one two", "three"], "label": "ham"}\n', b"a text in 'text'"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_a_bad_table_teaches_nothing(spamnb, data, said):
    assert said in run("train", "--table", "-", input=data, status=3).stderr
    assert counts(spamnb) == (0, 0)


STATUSES = b"comment_content,comment_approved\nhi there,1\nbuy now,spam\n"


@pytest.mark.parametrize(
    "data, options, learnt",
    [
        (STATUSES, "--label-column 2", {"hi there": "ham", "buy now": "spam"}),
        (STATUSES + b"so,0\n", "--label-column 2", None),
        (STATUSES.replace(b",1", b",trash"), "--label-column 2", None),
        (STATUSES.replace(b",spam", b",0"), "--label-column 2", None),
        (b"text,state\nhi there,open\n", "--label-column 2", None),
        (
            STATUSES + b"so,0\n",
            "--label-column 2 --spam-value spam --ham-value 1",
            {"hi there": "ham", "buy now": "spam"},
        ),
        (
            b"your-name,your-message\nRank,buy it all right now\n",
            "--label spam",
            {"buy it all right now": "spam"},
        ),
        (
            b"buy now\nact, fast\nwin\n",
            "--label ham",
            {"buy now": "ham", "act,fast": "ham", "win": "ham"},
        ),
        (FORMS["csv"].encode(), "--label spam", None),
        (STATUSES, "--label ham", None),
        (b"message,is_spam\nhi there,0\nbuy now,1\n", "--label spam", None),
        (STATUSES.replace(b",1", b",0"), "--label-column 2", None),
        (STATUSES.replace(b",1", b",rejected"), "--label-column 2", None),
        (b"text,is_public\nhi there,t\nbuy now,f\n", "--label-column 2", None),
        (b"text,class,state\nhi there,yes,active\nbuy now,no,spam\n", "", None),
        (b"text,predicted,actual\nhi there,ham,0\nbuy now,ham,1\n", "", None),
        (b"Link text,Reply,spam\nAll about us,hi there,0\nOur own shop,buy now,1\n", "", None),
        (b"Comment,Your message,spam\nseen by me,hi there,0\nnot yet,buy now,1\n", "", None),
        (b"text,state\nhi,a\n", "--label-column 2 --spam-value a --ham-value a", None),
        (b'"label","text"\n"spam","a\\nb \\", c\\""\n', "", {'a b ", c"': "spam"}),
        (b"text,label\nhi,ham\nbuy\0 now,spam\n", "", {"hi": "ham", "buy\0 now": "spam"}),
        (b'"label","text"\n"spam","a \\", b\\" c"\n', "", {'a ", b" c': "spam"}),
        (b'label,text\nspam,"C:\\"\nham,"a\\b"\n', "", {"C:\\": "spam", "a\\b": "ham"}),
    ],
)
def test_labels_mean_what_they_say_or_are_refused(spamnb, data, options, learnt):
    run("train", "--table", "-", *options.split(), input=data, status=0 if learnt else 3)
    assert all(spamnb.forget(Text(text), label) for text, label in (learnt or {}).items())
    assert counts(spamnb) == (0, 0)


def test_several_tables_are_all_read(spamnb, tmp_path):
    first, second = (write(tmp_path / f"{n}", delimited(ROWS[n : n + 2]).encode()) for n in (0, 2))
    run("train", "--table", first, "--table", write(tmp_path / "bad", b"a,b\nc,d\n"), status=3)
    assert counts(spamnb) == (0, 0)
    run("train", "--table", first, "--table", second)
    assert counts(spamnb) == (2, 2)
    assert len(json_lines("classify", "--table", first, "--table", second)) == 4


def test_work_grows_only_with_the_number_of_columns():
    def calls(width):
        data = delimited([("label", "text", *range(width)), ("ham", "a b c", *"0" * width)])
        script = (
            "import cProfile, spamnb; profile = cProfile.Profile(); f = spamnb.Filter(':memory:');"
            "profile.runcall(f.train_table, spamnb.Table('-'));"
            "print(sum(each.callcount for each in profile.getstats()))"
        )
        return int(run("-c", script, program=sys.executable, input=data.encode()).stdout)

    assert calls(100_000) < 11 * calls(10_000)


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


def test_a_text_named_under_both_labels_is_ham(spamnb, tmp_path):
    ham, spam = write(tmp_path / "a", b"see you soon"), write(tmp_path / "b", b"see you\nsoon")
    said = run("train", "--text", "--spam", spam, "--ham", ham).stdout
    assert counts(spamnb) == (0, 1) and b"under both labels" in said


@pytest.mark.parametrize("encoding", ["nonsense", "hex", "idna", "undefined"])
def test_a_codec_that_is_no_charset_is_named(db, encoding):
    said = run("classify", "--text", "--encoding", encoding, input=b"hello", status=3).stderr
    assert b"unknown encoding" in said


def test_rows_before_a_stray_quotation_mark_are_answered(trained):
    table = b'text,id\nhello there,1\nwin cash,2\n"5" inch pipe,3\n'
    done = run("classify", "--table", "-", input=table, status=3)
    assert len(done.stdout.splitlines()) == 2 and b"row 4: a quotation mark" in done.stderr
