"""Accuracy on a table of short texts, such as the SMS collection. See docs/accuracy.md."""

import os
from itertools import chain

import click
from common import label, print_table

from spamnb import Filter, Table, Text
from spamnb.jobs.evaluate.metrics import Scored, figures
from spamnb.sources.table import row_batches


@click.command()
@click.argument("table", type=click.Path(True))
@click.option(
    "--learnt", default=1674, show_default=True, help="Rows to learn; the rest are scored."
)
def main(table: str, learnt: int) -> None:
    rows = list(chain.from_iterable(row_batches(Table(table), needs_label=True)))
    spamnb = Filter(":memory:", config=os.devnull)
    spamnb.learn_texts((row.text, label(row.is_spam)) for row in rows[:learnt])
    got = figures([Scored(row.is_spam, spamnb.classify(Text(row.text))) for row in rows[learnt:]])
    cells = [got.spam, got.ham, f"{got.one_minus_roca_percent:.2f}", got.missed, got.misfiled]
    print_table(("Spam", "Ham", "(1−ROCA)%", "Spam missed", "Ham misfiled"), [cells])


if __name__ == "__main__":
    main()
