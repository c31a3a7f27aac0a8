import io
import math
import random

import numpy as np
import pytest
from helpers import HAM, ROOT, SPAM, corpus, counts, json_lines, maildir, run, sql
from scipy.sparse import csr_matrix
from sklearn.naive_bayes import BernoulliNB
from synthetic import message, messages

from spamnb import Filter
from spamnb.jobs.evaluate.corpus import read_index


def reference_log_odds(learnt, unseen, alpha):
    vocabulary = {word: n for n, word in enumerate({w for m in learnt for w in Filter.tokens(m)})}

    def matrix(mails):
        rows = [[vocabulary[w] for w in Filter.tokens(mail) if w in vocabulary] for mail in mails]
        starts = np.cumsum([0, *map(len, rows)])
        cells = (np.ones(starts[-1]), np.concatenate(rows), starts)
        return csr_matrix(cells, shape=(len(rows), len(vocabulary)))

    model = BernoulliNB(alpha=alpha).fit(matrix(learnt), list(learnt.values()))
    ham, spam = model.predict_joint_log_proba(matrix(unseen)).T
    return pytest.approx(list(spam - ham), abs=1e-6)


def test_worked_example(db):
    example = ROOT / "corpora" / "worked-example"
    run("train", "--spam", example / "spam", "--ham", example / "ham")
    (parts,) = json_lines("explain", example / "message.txt", "--scoring", "textbook")
    assert parts["probability"] == pytest.approx(0.9)
    assert parts["log_odds"] == pytest.approx(math.log(0.144 / 0.016))
    assert [tuple(word.values()) for word in parts["words"]] == [
        ("free", 2, 0, pytest.approx(math.log(3))),
        ("money", 2, 1, pytest.approx(math.log(1.5))),
    ]
    assert (parts["absent"], parts["prior"]) == (pytest.approx(math.log(2)), 0)


@pytest.mark.parametrize(("seed", "alpha"), [(0, 1), (1, 0.01), (2, 7.5)])
def test_textbook_is_exact_after_any_sequence(db, seed, alpha):
    chance, learnt = random.Random(seed), {}
    pool = messages("spam", 15) + messages("ham", 15)
    with Filter(scoring="textbook", alpha=alpha) as spamnb:
        for step in range(1, 201):
            mail, label = chance.choice(pool), chance.choice(["spam", "ham", None])
            if label:
                expected = {None: "new", label: "known"}.get(learnt.get(mail), "relabelled")
                assert spamnb.learn(mail, label) == expected
                learnt[mail] = label
            else:
                assert spamnb.forget(mail) == bool(learnt.pop(mail, None))
            if step % 40 == 0:
                scores = [spamnb.classify(mail).log_odds for mail in pool]
                assert scores == reference_log_odds(learnt, pool, alpha)
                assert spamnb.check() == []


def test_textbook_is_exact_on_real_mail(db):
    index = read_index(corpus("spamassassin") / "index")[::5]
    paths = {kind: [path for is_spam, path in index[::2] if is_spam == kind] for kind in (1, 0)}
    learnt = {open(p, "rb").read(): "spam" if is_spam else "ham" for is_spam, p in index[::2]}
    unseen = [open(path, "rb").read() for _, path in index[1::2]]
    with Filter(scoring="textbook") as spamnb:
        assert spamnb.train(paths[1], paths[0]).new == len(learnt)
        scores = [result.log_odds for result in spamnb.classify_paths(p for _, p in index[1::2])]
    assert scores == reference_log_odds(learnt, unseen, alpha=1)


@pytest.mark.parametrize("scoring", ["weighted", "textbook"])
def test_explanation_adds_up(trained, scoring):
    with Filter(scoring=scoring) as spamnb:
        result, words, absent, prior, unknown = spamnb.explain(SPAM)
        assert result == spamnb.classify(SPAM)
    assert sum(word.log_odds for word in words) + absent + prior == pytest.approx(result.log_odds)
    assert absent and unknown >= 1
    rows = run("explain", "--scoring", scoring, input=SPAM).stdout.decode().splitlines()
    assert rows[0].startswith("Spam, probability")
    *shown, total = (float(row[:8]) for row in rows[3:] if row[:8].strip())
    assert sum(shown) == pytest.approx(total, abs=0.002)


def test_forget_restores_the_counts_exactly(trained, db):
    def snapshot():
        return sql(db, "SELECT word, spam, ham FROM words"), sql(db, "SELECT * FROM count_sizes")

    before = snapshot()
    trained.learn(SPAM, "ham")
    trained.learn(SPAM, "spam")
    assert snapshot() != before
    assert run("forget", input=SPAM).stdout == b"1 forgotten, 0 not known\n"
    assert run("forget", input=SPAM).stdout == b"0 forgotten, 1 not known\n"
    assert snapshot() == before and counts(trained) == (60, 60)


def test_folder_order_changes_nothing(tmp_path):
    spam, ham = (maildir(tmp_path / label, messages(label, 50)) for label in ("spam", "ham"))
    with Filter(tmp_path / "a") as one, Filter(tmp_path / "b") as other:
        one.train(spam=spam), one.train(ham=ham)
        other.train(ham=ham), other.train(spam=spam)
        assert one.classify(SPAM) == other.classify(SPAM)
        assert (one.classify(SPAM).verdict, one.classify(HAM).verdict) == ("spam", "ham")


@pytest.mark.parametrize(("looks", "taught"), [("ham", "spam"), ("spam", "ham")])
def test_a_correction_sticks(trained, looks, taught):
    for mail in messages(looks, 8, start=500):
        trained.learn(mail, taught)
        assert (trained.classify(mail).probability > 0.987) == (taught == "spam")
        assert trained.classify(mail).verdict == taught


def test_a_handful_of_messages_gives_unsure(spamnb):
    for seed in range(2):
        spamnb.learn(message("spam", seed), "spam"), spamnb.learn(message("ham", seed), "ham")
    unseen = messages("spam", 20, start=50) + messages("ham", 20, start=50)
    assert {spamnb.classify(mail).verdict for mail in unseen} == {"unsure"}


def weights(spamnb):
    spamnb.export(text := io.StringIO())
    lines = [line.split() for line in text.getvalue().splitlines()]
    return {line[1]: int(line[2]) for line in lines if line[0] in ("spam", "ham")}


def scores(spamnb):
    unseen = messages("spam", 20, start=800) + messages("ham", 20, start=800)
    return [spamnb.classify(mail).log_odds for mail in unseen]


@pytest.mark.parametrize("user", [None, "a"])
def test_full_and_single_fits_agree(trained, tmp_path, user):
    spamnb, corrections = Filter(user=user), messages("ham", 3, start=100)
    for mail in corrections:
        spamnb.learn(mail, "spam")
    spamnb.train(*(maildir(tmp_path / x, messages(x, 20, start=200)) for x in ("spam", "ham")))
    full = weights(spamnb)
    for mail in corrections:  # which fits each again, and others after it
        spamnb.learn(mail, "spam")
    assert any(full.values()) and weights(spamnb) == pytest.approx(full, abs=2000)


@pytest.mark.parametrize("seed", range(3))
def test_the_model_is_a_function_of_the_ledger(tmp_path, seed):
    chance, labels = random.Random(seed), {}
    pool = {mail: label for label in ("spam", "ham") for mail in messages(label, 50)}
    wandering, direct = Filter(":memory:"), Filter(":memory:")
    for mail in [*chance.sample(list(pool), 40), *chance.sample(list(pool), 100)]:
        if mail not in labels and chance.random() < 0.3:
            wandering.learn(mail, {"spam": "ham", "ham": "spam"}[pool[mail]])
            chance.random() < 0.5 and wandering.forget(mail)
        wandering.learn(mail, labels.setdefault(mail, pool[mail]))
    for mail, label in pool.items():
        direct.learn(mail, label)
    assert direct.check(repair=True) == []
    assert scores(wandering) == pytest.approx(scores(direct), abs=1.5)
    assert wandering.check(repair=True) == [] and scores(wandering) == scores(direct)


def test_a_correction_outlasts_training_on_its_look_alikes(trained, tmp_path):
    unwanted = messages("ham", 10, start=500)
    for mail in unwanted:
        trained.learn(mail, "spam")
    trained.train(ham=maildir(tmp_path / "inbox", unwanted + messages("ham", 200, start=600)))
    assert {trained.classify(mail).verdict for mail in unwanted} == {"spam"}


def doubted(spamnb):
    spamnb.export(text := io.StringIO())
    return text.getvalue().count("\ndoubted ")


def test_spam_among_presumed_ham_gets_no_weight_whenever_it_came(tmp_path):
    folders = {"spam": messages("spam", 60), "ham": messages("ham", 200)}
    spam, ham = (maildir(tmp_path / name, mails) for name, mails in folders.items())
    strays = [b"From: %d@example.com\n" % n + message("spam", 100 + n)[1:] for n in range(10)]
    untidy = maildir(tmp_path / "untidy", strays)
    with Filter(":memory:") as early, Filter(":memory:") as late, Filter(":memory:") as copy:
        early.train(ham=untidy), early.train(spam, ham)
        late.train(spam, ham), late.train(ham=untidy)
        assert scores(early) == scores(late) and doubted(early) == 10
        assert min(late.classify(mail).probability for mail in messages("spam", 20, 800)) > 0.987
        late.learn(strays[0], "ham")
        assert doubted(late) == 9 and late.classify(strays[0]).verdict == "ham"
        late.export(text := io.StringIO()), copy.import_(io.StringIO(text.getvalue()))
        assert doubted(copy) == 9 and scores(copy) == scores(late)


def test_one_stray_in_a_large_store_is_doubted_at_once(spamnb, tmp_path):
    spamnb.train(*(maildir(tmp_path / label, messages(label, 200)) for label in ("spam", "ham")))
    spamnb.train(ham=maildir(tmp_path / "stray", [b"From: a@example.com\n" + SPAM[1:]]))
    assert doubted(spamnb) == 1 and spamnb.classify(SPAM).verdict == "spam"


def test_correcting_what_a_folder_has_taught_changes_the_verdict(trained, tmp_path):
    unwanted = messages("ham", 4, start=500)
    trained.retrain(spam=maildir(tmp_path / "Junk", unwanted))
    mail = min(unwanted, key=lambda mail: trained.classify(mail).log_odds)
    assert trained.classify(mail).verdict != "spam"
    assert trained.learn(mail, "spam") == "known" and trained.classify(mail).verdict == "spam"


def test_a_personal_store_is_a_layer(trained):
    before, own, other = scores(trained), trained.for_user("a"), trained.for_user("b")
    own.learn(HAM, "spam")
    assert own.classify(HAM).verdict == "spam" and other.classify(HAM).verdict == "ham"
    assert scores(trained) == scores(other) == before
    assert [score > 0 for score in scores(own)] == [score > 0 for score in before]
    news = [f"Subject: walnut {n}\n\nwalnut harvest prices".encode() for n in range(6)]
    for mail in news[1:]:
        trained.learn(mail, "spam")
    assert own.classify(news[0]).verdict == "spam"
    (parts,) = json_lines("explain", "--user", "a", input=HAM)
    assert parts["shared"]["verdict"] == "ham" and parts["personal"]["onlyham9000"] == [1, 0]
    assert (own.stats()["spam"], own.stats()["shared"]["spam"]) == (1, 65)


def test_textbook_is_exact_across_layers(db):
    learnt = {mail: label for label in ("spam", "ham") for mail in messages(label, 10)}
    shared = Filter(scoring="textbook")
    for number, (mail, label) in enumerate(learnt.items()):
        (shared if number % 3 else shared.for_user("a")).learn(mail, label)
    ours = [shared.for_user("a").classify(mail).log_odds for mail in (SPAM, HAM)]
    assert ours == reference_log_odds(learnt, [SPAM, HAM], alpha=1)


def test_a_padded_message_is_explained_by_its_stretch(trained):
    head, _, body = SPAM.partition(b"\n\n")
    padding = b"".join(mail.partition(b"\n\n")[2] for mail in messages("ham", 9, start=70))
    parts = trained.explain(head + b"\n\n" + padding + body * 3)
    assert parts.is_stretch and parts.result.probability > 0.95
    total = sum(word.log_odds for word in parts.words) + parts.absent + parts.prior
    assert total == pytest.approx(parts.result.log_odds) and -9 < parts.prior < 0


@pytest.mark.parametrize("seed", range(3))
def test_counting_in_bulk_equals_counting_one_by_one(tmp_path, seed):
    chance, words = random.Random(seed), [f"w{n}" for n in range(400)] + ["né", "字"]
    texts = {" ".join(chance.sample(words, chance.randint(1, 20))) for _ in range(700)}
    labelled = [(text, chance.choice(["spam", "ham"])) for text in sorted(texts)]
    relabelled = [(text, "spam") for text, _ in chance.sample(labelled, 450)]
    with Filter(tmp_path / "bulk") as bulk, Filter(tmp_path / "single") as single:
        for batch in (labelled[:300], labelled[250:], relabelled):
            bulk.learn_texts(batch)
            for start in range(0, len(batch), 100):
                single.learn_texts(batch[start : start + 100])
            assert bulk.check() == []
    for query in ("SELECT word, spam, ham FROM words ORDER BY 1", "SELECT * FROM count_sizes"):
        assert sql(tmp_path / "bulk", query) == sql(tmp_path / "single", query) != []


def test_words_go_with_many_weighted_messages_at_once(spamnb, db):
    chance = random.Random(0)  # random labels give nearly every message a weight
    spamnb.learn_texts((f"all only{n}", chance.choice(["spam", "ham"])) for n in range(900))
    assert sum(map(bool, weights(spamnb).values())) > 600
    spamnb.prune(keep=5, floor=0)
    assert spamnb.check() == []
    assert sql(db, "SELECT count(*) FROM words WHERE word LIKE 'only%'") == [(10,)]
