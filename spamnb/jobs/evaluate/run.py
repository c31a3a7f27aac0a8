"""Scoring and then learning each message in turn, as `classify` and `train -` would."""

import time
from itertools import pairwise
from typing import NamedTuple, TextIO

from spamnb.engine import learner
from spamnb.engine.classifier import Classifier
from spamnb.errors import MailboxError, SettingsError
from spamnb.jobs.evaluate import metrics
from spamnb.jobs.evaluate.corpus import from_folders, from_index
from spamnb.jobs.evaluate.metrics import Figures, Scored
from spamnb.settings import FEEDBACKS, Settings, StrPath
from spamnb.sources.folders import Skipped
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
    def suggested_cutoffs(self) -> tuple[float, float] | None:
        """For ham and for spam."""
        return metrics.suggested_cutoffs(self.scored, self.settings.spam_cutoff)

    @property
    def is_mixed(self) -> bool:
        """False if one class came wholly before the other, which says nothing about real use."""
        return sum(a.is_spam != b.is_spam for a, b in pairwise(self.scored)) > 1

    def summary(self) -> list[tuple[str, str]]:
        """The figures as (name, text), for people."""
        spam, ham, missed, misfiled, unsure, roca = self.figures
        lines = [
            ("messages", f"{spam + ham} ({spam} spam, {ham} ham)"),
            ("ham misfiled", f"{misfiled} ({misfiled / max(ham, 1):.2%})"),
            ("spam missed", f"{missed} ({missed / max(spam, 1):.2%}, unsure included)"),
            ("unsure", f"{unsure} ({unsure / (spam + ham):.2%})"),
            ("(1-ROCA)%", "needs both spam and ham" if roca is None else f"{roca:.4f}"),
        ]
        if cutoffs := self.suggested_cutoffs:
            lines.append(
                ("suggested cut-offs", "--ham-cutoff {} --spam-cutoff {}".format(*cutoffs))
            )
        if spam and ham and not self.is_mixed:
            lines.append(("warning", "one class came wholly before the other; see --index"))
        return lines

    def worst_mistakes(self, count: int = 10) -> list[Scored]:
        """Up to `count` of each class."""
        return metrics.worst_mistakes(self.scored, count)

    def write_scores(self, out: TextIO) -> None:
        out.writelines(each.result.as_json(label=each.label) + "\n" for each in self.scored)

    def write_report(self, out: TextIO) -> None:
        from spamnb.jobs.evaluate.report import report

        out.write(report(self))


def evaluate(settings: Settings, index: StrPath | None, feedback: str) -> Evaluation:
    if feedback not in FEEDBACKS:
        raise SettingsError(f"feedback must be {' or '.join(FEEDBACKS)}, not {feedback!r}")
    if index is not None:
        mail = iter(from_index(index))
    elif settings.spam and settings.ham:
        mail = iter(from_folders(settings))
    else:
        raise SettingsError("give --index, or both --spam and --ham")
    evaluation = Evaluation([], [], settings, feedback)
    classifier = Classifier(settings)
    with scratch_session() as session:
        for is_spam, item in mail:
            if isinstance(item, Skipped):
                evaluation.skipped.append(item)
                continue
            lesson = item.lesson(is_spam, "hand", time.time())
            (result,) = classifier.classify(View(session), [item.to_score()])
            scored = Scored(is_spam, result._replace(source=item.mail.source))
            evaluation.scored.append(scored)
            if feedback == "all" or result.verdict != scored.label:
                learner.learn(session, lesson)
    if not evaluation.scored:
        raise MailboxError("no messages found")
    return evaluation
