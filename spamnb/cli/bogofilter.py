"""`spamnb-bogofilter`: bogofilter's command line."""

import os
import sys
from contextlib import ExitStack
from typing import Any, NoReturn

import click

from spamnb import __version__
from spamnb.cli.bogofilter_run import Switches, pass_unscored, register, score
from spamnb.cli.options import refuse_repeats
from spamnb.cli.process import (
    EXIT_STATUS,
    explained,
    fail,
    fail_if_a_library_exits,
    finish,
    tune_process,
)
from spamnb.filter import Filter
from spamnb.settings import load_settings

_PROGRAM = "spamnb-bogofilter"


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("paths", nargs=-1)
@click.option("-p", "--passthrough", is_flag=True, help="Copy the message, adding X-Bogosity.")
@click.option("-e", "--ham-true", is_flag=True, help="Exit 0 for every verdict.")
@click.option("-u", "--update-as-scored", "update", is_flag=True, help="Learn sure verdicts.")
@click.option("-s", "--register-spam", is_flag=True, help="Learn as spam.")
@click.option("-n", "--register-ham", is_flag=True, help="Learn as ham.")
@click.option("-S", "--unregister-spam", is_flag=True, help="Forget, if learnt as spam.")
@click.option(
    "-N", "--unregister-nonspam", "unregister_ham", is_flag=True, help="Likewise for ham."
)
@click.option("-t", "--terse", is_flag=True, help="Print a letter and the score.")
@click.option(
    "-T", "--fixed-terse-format", "fixed", count=True, help="For programs; -TT: the score."
)
@click.option("-v", "--verbosity", "verbose", count=True, help="Print the X-Bogosity line.")
@click.option("-b", "--classify-stdin", "paths_on_stdin", is_flag=True, help="Read paths on stdin.")
@click.option("-B", "--classify-files", "paths_given", is_flag=True, help="Read the PATHS given.")
@click.option("-M", "--classify-mbox", "mbox", is_flag=True, help="Input is an mbox.")
@click.option("-I", "--input-file", metavar="FILE", help="Read this instead of stdin.")
@click.option("-O", "--output-file", metavar="FILE", help="With -p, write this instead of stdout.")
@click.option(
    "-d", "--bogofilter-dir", "folder", envvar="BOGOFILTER_DIR", help="Use spamnb.db here."
)
@click.option(
    "-o", "cutoffs", metavar="SPAM[,HAM]", help="Cut-offs. A ham one of 0 means no Unsure."
)
@click.option("--spam-cutoff", type=float, help="Spam from this probability up.")
@click.option("--ham-cutoff", type=float, help="Ham up to this probability.")
@click.option("-l", "--use-syslog", "syslog", is_flag=True, help="Log each verdict.")
@click.option("-C", "--no-config-file", is_flag=True, help="Ignore spamnb's configuration file.")
@click.option("--unicode", metavar="yes|no", expose_value=False, help="Accepted; always on.")
@click.version_option(__version__, "-V", "--version", message=f"{_PROGRAM} version %(version)s")
def bogofilter(**flags: Any) -> int:
    """spamnb behind bogofilter's command line. Exits 0 for spam, 1 ham, 2 unsure and 3 on error.

    \b
    Example:
      spamnb-bogofilter -p -e < message.eml
    """
    switches = _switches(flags)
    with ExitStack() as stack:
        try:
            learn, forget = _checked_labels(flags)
            spamnb = stack.enter_context(_open_filter(flags))
        except Exception:
            pass_unscored(switches)
            raise
        if (learn or forget) and not switches.passthrough:
            fail_if_a_library_exits()
            register(spamnb, switches, learn, forget)
            return 0
        verdict = score(spamnb, switches, learn, forget)
    return 0 if flags["ham_true"] or learn or forget else EXIT_STATUS[verdict]


def main() -> NoReturn:
    tune_process()
    # bogofilter's long form of -t takes yes or no.
    arguments = ["-t" if w == "--terse=yes" else w for w in sys.argv[1:] if w != "--terse=no"]
    try:
        with _parsed(arguments) as context:
            status = bogofilter.invoke(context)
        finish(status)
    except click.exceptions.Exit:
        finish(0)
    except click.ClickException as error:
        fail(_PROGRAM, error.format_message())
    except (Exception, KeyboardInterrupt) as error:
        fail(_PROGRAM, explained(error))


def _parsed(arguments: list[str]) -> click.Context:
    try:
        context = bogofilter.make_context(_PROGRAM, list(arguments))
        refuse_repeats(bogofilter, context, arguments)
        return context
    except click.ClickException:
        lenient: dict[str, Any] = {"resilient_parsing": True, "ignore_unknown_options": True}
        flags = bogofilter.make_context(_PROGRAM, arguments, **lenient).params
        flags["paths"] = tuple(path for path in flags["paths"] or () if not path.startswith("-"))
        pass_unscored(_switches(flags))
        raise


def _switches(flags: dict[str, Any]) -> Switches:
    return Switches(**{name: flags[name] for name in Switches._fields})


def _checked_labels(flags: dict[str, Any]) -> tuple[str | None, str | None]:
    learn, forget = _label(flags, "register"), _label(flags, "unregister")
    if learn and learn == forget:
        raise click.UsageError("can't register and unregister under the same label")
    if flags["update"] and (learn or forget):
        raise click.UsageError("-u can't be used with -s, -n, -S or -N")
    if (paths := flags["paths"]) and not flags["paths_given"]:
        raise click.UsageError(f"extra argument {paths[0]!r}; paths need -B")
    return learn, forget


def _label(flags: dict[str, Any], action: str) -> str | None:
    labels = [label for label in ("spam", "ham") if flags[f"{action}_{label}"]]
    if len(labels) > 1:
        raise click.UsageError(f"can't {action} as both spam and ham")
    return labels[0] if labels else None


def _open_filter(flags: dict[str, Any]) -> Filter:
    spam_text, _, ham_text = (flags["cutoffs"] or "").partition(",")
    try:
        spam = float(spam_text) if spam_text else flags["spam_cutoff"]
        ham = float(ham_text) if ham_text else flags["ham_cutoff"]
    except ValueError:
        raise click.UsageError("-o takes SPAM[,HAM], such as 0.99,0.45") from None
    store: dict[str, Any] = {
        "db": flags["folder"] and os.path.join(flags["folder"], "spamnb.db"),
        "config": os.devnull if flags["no_config_file"] else None,
        "spam_cutoff": spam,
    }
    if ham == 0:  # no Unsure, so the two cut-offs meet
        ham = load_settings(**store, ham_cutoff=0).spam_cutoff
    return Filter(**store, ham_cutoff=ham)
