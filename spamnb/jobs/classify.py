"""Scoring whole mailboxes."""

from collections.abc import Iterator
from functools import cache, partial

from spamnb.engine.classifier import Result
from spamnb.engine.inputs import Parsed
from spamnb.engine.scorer import Scorer
from spamnb.features import read_many
from spamnb.settings import IN_MEMORY, Settings
from spamnb.sources.folders import Skipped
from spamnb.sources.pipeline import map_mail, sources_under
from spamnb.sources.reader import Mail

_workers_scorer = cache(Scorer)


def classify_paths(
    scorer: Scorer, settings: Settings, paths: list[str], one_per_file: bool
) -> Iterator[Result | Skipped]:
    sources = ((None, source) for source in sources_under(paths, one_per_file))
    if settings.db == IN_MEMORY:
        results = map_mail(sources, partial(_classify, scorer), job_in_workers="none")
    else:
        results = map_mail(sources, partial(_classify, scorer), partial(_in_worker, settings))
    return (result for _, result in results)


def _classify(scorer: Scorer, mails: list[Mail]) -> list[Result]:
    parsed = [Parsed(mail.data, mail.message) for mail in mails]
    readings = read_many(each.to_score for each in parsed)
    results = scorer.classify_many(map(Parsed.identified, parsed, readings))
    return [each._replace(source=mail.source) for each, mail in zip(results, mails, strict=True)]


def _in_worker(settings: Settings, mails: list[Mail]) -> list[Result]:
    return _classify(_workers_scorer(settings), mails)
