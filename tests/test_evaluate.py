import json
import re

import pytest
from helpers import maildir, run, write
from sklearn.metrics import roc_auc_score
from synthetic import message

from spamnb import Filter, Result
from spamnb.jobs.evaluate.metrics import Scored
from spamnb.jobs.evaluate.run import Evaluation

STREAM = [(label, message(label, seed)) for seed in range(40) for label in ("spam", "ham")]
# One wrong label, under a name that would be markup.
STREAM.append(("ham", message("spam", 99)))


@pytest.fixture
def index(tmp_path):
    names = [*(f"mail {n}" for n in range(len(STREAM) - 1)), "<script>x"]
    for name, (_, mail) in zip(names, STREAM, strict=True):
        write(tmp_path / "data" / name, mail)
    lines = [f"{label} data/{name}\r\n" for name, (label, _) in zip(names, STREAM, strict=True)]
    return write(tmp_path / "index", "".join(["\ufeff", *lines, "\r\n"]).encode())


@pytest.mark.parametrize("feedback", ["all", "corrections"])
def test_scores_are_those_of_classify_and_train(db, index, tmp_path, feedback):
    out = run("evaluate", "--index", index, "--feedback", feedback, "--scores", tmp_path / "s")
    assert not db.exists()
    lines = [json.loads(line) for line in (tmp_path / "s").read_text().splitlines()]
    with Filter() as spamnb:
        for line, (label, mail) in zip(lines, STREAM, strict=True):
            result = spamnb.classify(mail)
            assert (line["label"], line["log_odds"]) == (label, result.log_odds)
            if feedback == "all" or result.verdict != label:
                spamnb.learn(mail, label)
    area = roc_auc_score([x["label"] == "spam" for x in lines], [x["log_odds"] for x in lines])
    missed = sum(x["label"] == "spam" != x["verdict"] for x in lines)
    text = " ".join(out.stdout.decode().split())
    assert f"(1-ROCA)% {100 * (1 - area):.4f}" in text and f"spam missed {missed} " in text
    misfiled = sum((x["label"], x["verdict"]) == ("ham", "spam") for x in lines)
    assert f"ham misfiled {misfiled} " in text and "Too little mail" in text and "<script>x" in text


def test_folders_are_taken_in_order_of_arrival(spamnb, tmp_path):
    for day, (label, mail) in enumerate(STREAM[:20], 1):
        received = f"Received: by host; {day} Jan 2020 00:00:00 +0000\n".encode()
        write(maildir(tmp_path / label) / "cur" / f"{99 - day}", received + mail)
    scored = spamnb.evaluate(tmp_path / "spam", tmp_path / "ham").scored
    assert [each.label for each in scored] == ["spam", "ham"] * 10


def test_the_report_stands_alone(db, index, tmp_path):
    run("evaluate", "--index", index, "--report", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert page.count("<svg") == 4 and "&lt;script&gt;x" in page
    assert not re.search(r"<script|src=|href=|\bnan\b", page)


def test_a_report_of_one_message(db, index, tmp_path):
    index.write_text("spam data/mail 0\n")
    assert b"needs both" in run("evaluate", "--index", index, "--report", tmp_path / "r").stdout


@pytest.mark.parametrize(("line", "cause"), [("junk a", b"line 1"), ("spam gone", b"gone")])
def test_a_bad_index_is_named(db, index, line, cause):
    index.write_text(line)
    assert cause in run("evaluate", "--index", index, status=3).stderr


def test_outputs_never_overwrite_mail_or_a_store(trained, db, tmp_path):
    spam, ham = (maildir(tmp_path / label, [message(label, 0)]) for label in ("spam", "ham"))
    for precious in (db, next((ham / "cur").iterdir())):
        before = precious.read_bytes()
        run("evaluate", "--spam", spam, "--ham", ham, "--report", precious, status=3)
        assert precious.read_bytes() == before


def test_a_report_never_overwrites_a_store_whose_path_starts_with_dev(trained, db):
    before = db.read_bytes()
    run("status", "--report", f"/dev/..{db}", status=3)
    assert db.read_bytes() == before


def test_copies_in_folders_count_once_but_lines_of_an_index_each_count(spamnb, index, tmp_path):
    spam, ham = (maildir(tmp_path / label, [message(label, 0)] * 3) for label in ("spam", "ham"))
    write(spam / "cur" / "both", message("ham", 0))
    assert spamnb.evaluate(spam, ham).figures[:2] == (1, 1)
    index.write_text("spam data/mail 0\n" * 3)
    assert spamnb.evaluate(index=index).figures[:2] == (3, 0)


@pytest.mark.parametrize(
    ("ham", "spam", "suggested"),
    [
        ([0.5] * 3000, [0.995] * 100, None),
        ([0.5] * 3000, [0.982] * 100, 0.98),
        ([0.5] * 300, [0.982] * 100, None),
        ([0.5] * 3000 + [0.982], [0.982] * 100, None),
        ([0.5] * 300 + [0.995], [0.9995] * 100, 0.999),
        ([0.5] * 300 + [0.995], [0.995] * 100, None),
    ],
)
def test_a_cutoff_is_suggested_only_where_it_gains(spamnb, ham, spam, suggested):
    start = [(False, 0.99999), (True, 0.5)] * 50
    stream = start + [(False, p) for p in ham] + [(True, p) for p in spam]
    scored = [Scored(is_spam, Result("unsure", p, 0)) for is_spam, p in stream]
    evaluation = Evaluation(scored, [], spamnb.settings, "all")
    assert evaluation.suggested_cutoffs == (suggested and (0.01, suggested))
    assert {(row.ham, row.spam) for row in evaluation.strictness} == {(len(ham), len(spam))}


def test_the_report_opens_with_a_conclusion_and_names_mistakes(spamnb, tmp_path):
    wrong = b"From: <i>Eve</i> <eve@example.org>\n" + message("spam", 99).partition(b"\n")[2]
    spam = maildir(tmp_path / "spam", [message("spam", n) for n in range(90)])
    ham = maildir(tmp_path / "ham", [message("ham", n) for n in range(90)])
    write(ham / "cur" / "last", wrong)
    out = run("evaluate", "--spam", spam, "--ham", ham, "--report", tmp_path / "r").stdout
    assert out.startswith(b"Once it had seen 50") and b"Good mail lost" in out
    page = (tmp_path / "r").read_text()
    assert "</h1>\n<p>Once it had" in page and "eve@example.org" in page and "<i>" not in page
