"""Scoring and then learning each message in turn, as `classify` and `train -` would."""

import math
import time
from itertools import pairwise
from typing import NamedTuple, TextIO

from spamnb.engine import learner
from spamnb.engine.classifier import Classifier
from spamnb.engine.trust import Trust
from spamnb.errors import MailboxError, SettingsError
from spamnb.jobs.evaluate import metrics
from spamnb.jobs.evaluate.corpus import from_folders, from_index, from_table
from spamnb.jobs.evaluate.metrics import Figures, Scored
from spamnb.jobs.evaluate.report import report
from spamnb.jobs.evaluate.strictness import TRAINED_FROM, Strictness, better_cutoff, strictness
from spamnb.settings import FEEDBACKS, Settings, StrPath
from spamnb.sources.folders import Skipped
from spamnb.sources.table import Table
from spamnb.store.store import scratch_session
from spamnb.store.views import View


class Evaluation(NamedTuple):
    scored: list[Scored]
    skipped: list[Skipped]
    settings: Settings
    feedback: str

    @property
    def figures(self) -> Figures:
        return metrics.figures(self.scored)

    @property
    def strictness(self) -> list[Strictness]:
        return strictness(self.scored, self.settings.spam_cutoff)

    @property
    def suggested_cutoffs(self) -> tuple[float, float] | None:
        """Better cut-offs for ham and for spam, or None if no change would gain anything."""
        better = better_cutoff(self.strictness, self.settings.spam_cutoff)
        return better and (min(self.settings.ham_cutoff, better.cutoff), better.cutoff)

    @property
    def is_mixed(self) -> bool:
        """Whether the classes interleave. One wholly before the other says nothing of real use."""
        return sum(a.is_spam != b.is_spam for a, b in pairwise(self.scored)) > 1

    def conclusion(self) -> list[str]:
        """What the evaluation shows, in sentences for people."""
        rows, current = self.strictness, self.settings.spam_cutoff
        if not self.is_mixed and self.figures.spam and self.figures.ham:
            return ["One class came wholly before the other, unlike real mail; see --index."]
        if not rows:
            return [
                f"Too little mail to judge by: the first {TRAINED_FROM} of each kind only train it."
            ]
        now = next(row for row in rows if row.cutoff == current)
        outcome = (
            f"Once it had seen {TRAINED_FROM} of each kind, spamnb caught "
            f"{now.caught / now.spam:.1%} of the spam, and called {now.lost} of {now.ham} good "
            "messages Spam."
        )
        advice = f"Keep the spam cut-off at {current:g}: no other would clearly do better."
        if better := better_cutoff(rows, current):
            advice = (
                f"With --spam-cutoff {better.cutoff:g} it would have caught "
                f"{better.caught / better.spam:.1%} and lost {better.lost}, so consider that."
            )
        return [outcome, advice]

    def summary(self) -> list[tuple[str, str]]:
        """The figures as (name, text), for people."""
        spam, ham, missed, misfiled, unsure, roca = self.figures
        return [
            ("messages", f"{spam + ham} ({spam} spam, {ham} ham)"),
            ("ham misfiled", f"{misfiled} ({misfiled / max(ham, 1):.2%})"),
            ("spam missed", f"{missed} ({missed / max(spam, 1):.2%}, unsure included)"),
            ("unsure", f"{unsure} ({unsure / (spam + ham):.2%})"),
            ("(1-ROCA)%", "needs both spam and ham" if roca is None else f"{roca:.4f}"),
        ]

    def worst_mistakes(self, count: int = 10) -> list[Scored]:
        """The worst mistakes, up to `count` of each class."""
        return metrics.worst_mistakes(self.scored, count)

    def write_scores(self, out: TextIO) -> None:
        out.writelines(each.result.as_json(label=each.label) + "\n" for each in self.scored)

    def write_report(self, out: TextIO) -> None:
        out.write(report(self))


def evaluate(
    settings: Settings, index: StrPath | None, table: Table | None, feedback: str
) -> Evaluation:
    if feedback not in FEEDBACKS:
        raise SettingsError(f"feedback must be {' or '.join(FEEDBACKS)}, not {feedback!r}")
    if table:
        mail = from_table(table)
    elif index is not None:
        mail = from_index(index)
    elif settings.spam and settings.ham:
        mail = from_folders(settings)
    else:
        raise SettingsError("give --index, --table, or both --spam and --ham")
    evaluation = Evaluation([], [], settings, feedback)
    classifier, trust = Classifier(settings), Trust(settings._replace(allow=(), block=()))
    now = 0.0
    with scratch_session() as session:
        for is_spam, found in mail:
            if isinstance(found, Skipped):
                evaluation.skipped.append(found)
                continue
            item = found.prepared.unpacked()
            # Files' times say nothing here, so each message arrives as it is learnt.
            now = max(time.time(), math.nextafter(now, math.inf))
            lesson = item.lesson(is_spam, "hand", now)._replace(arrived=now)
            reading = item.to_score()
            (result,) = classifier.classify(View(session), [reading])
            result = trust.applied(result, reading, session)
            scored = Scored(is_spam, result._replace(source=item.mail.source))
            is_right = result.verdict == scored.label
            if not is_right:
                scored = scored._replace(sender=found.sender, subject=found.subject)
            evaluation.scored.append(scored)
            if feedback == "all" or not is_right:
                learner.learn(session, lesson)
    if not evaluation.scored:
        raise MailboxError("no messages found")
    return evaluation
