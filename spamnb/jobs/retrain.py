"""Following local folders."""

import os
import time
from itertools import chain

from spamnb.engine.weighing import refit, settle
from spamnb.errors import SettingsError
from spamnb.jobs.follow.run import Run
from spamnb.jobs.labelled import labelled_folders
from spamnb.jobs.sent import follow_sent
from spamnb.jobs.summary import Summary
from spamnb.settings import Settings
from spamnb.sources.files import FilesSource
from spamnb.sources.folders import STDIN, Folder, Skipped, walk
from spamnb.sources.maildir import MaildirSource
from spamnb.sources.source import Source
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
    sources: dict[tuple[bool, bytes], Source] = {}
    for is_spam, found in labelled_folders(settings):
        if summary.take(found, is_spam):
            source = _source(found)
            sources[is_spam, source.name] = source
    followed = [(is_spam, source) for (is_spam, _), source in sources.items()]
    with store.sole_run() as is_alone:
        if not is_alone:
            return None
        if rebuild:
            from spamnb.jobs.rebuild import rebuilding

            with rebuilding(store) as draft:
                Run(draft, settings, summary, everything, reread=True).follow(followed)
                refit(draft)
        else:
            settle(store, Run(store, settings, summary, everything, reread=False).follow(followed))
        for found in chain.from_iterable(map(walk, settings.sent)):
            if isinstance(found, Folder):
                follow_sent(store, _source(found), summary)
            elif found.is_error:
                summary.skipped.append(found)
        conclude(store, settings, summary, is_whole=not summary.errors and not bare)
    return summary


def conclude(store: Store, settings: Settings, summary: Summary, is_whole: bool) -> None:
    if is_whole:
        with store.writing() as session:
            session.trained_at = time.time()
    if settings.prune_days is not None or settings.prune_keep is not None:
        from spamnb.jobs.prune import drop_oldest

        summary.pruned = drop_oldest(store, settings).total()
    summary.note_shortcomings(store)


def _source(folder: Folder) -> Source:
    return MaildirSource(folder) if folder.kind == "maildir" else FilesSource(folder)
