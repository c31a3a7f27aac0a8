"""Following local folders."""

import os
import time
from functools import cache

from spamnb import jobs
from spamnb.engine.weighing import fit_pending, refit
from spamnb.errors import SettingsError
from spamnb.jobs.follow.labelling import Run
from spamnb.jobs.follow.local import last_filed_unseen, mailboxes_of
from spamnb.jobs.follow.run import follow
from spamnb.jobs.sent import follow_sent
from spamnb.jobs.summary import Summary
from spamnb.settings import Settings
from spamnb.sources.folders import STDIN, Skipped
from spamnb.store.store import Store


def retrain(store: Store, settings: Settings, everything: bool, rebuild: bool) -> Summary | None:
    summary, bare = Summary(), []
    for path in (*settings.spam, *settings.ham, *settings.sent):
        is_stream = os.path.exists(path) and not (os.path.isdir(path) or os.path.isfile(path))
        if path == STDIN or is_stream:
            raise SettingsError(f"{path}: retrain follows folders and files; pipe mail to train")
        if os.path.isdir(path) and os.access(path, os.R_OK) and not os.listdir(path):
            bare.append(Skipped(path, "holds nothing at all; is it mounted?"))
    summary.skipped += bare
    followed, sent = mailboxes_of(settings, summary)
    filed_unseen = cache(lambda: last_filed_unseen(settings))
    run = Run(settings, summary, filed_unseen, everything=everything, reread=rebuild)
    with store.sole_run(None if rebuild else "") as is_alone:
        if not is_alone:
            return None
        if rebuild:
            with jobs.rebuild.rebuilding(store) as draft:
                follow(draft, run, followed)
                refit(draft)
        else:
            fit_pending(store, follow(store, run, followed))
        for source in sent:
            follow_sent(store, source, summary)
        conclude(store, settings, summary, is_whole=not summary.errors and not bare)
    return summary


def conclude(store: Store, settings: Settings, summary: Summary, is_whole: bool) -> None:
    if is_whole:
        with store.writing() as session:
            session.trained_at = time.time()
    if settings.prune_days is not None or settings.prune_keep is not None:
        summary.pruned = jobs.prune.drop_oldest(store, settings).total()
    summary.note_shortcomings(store)
