"""The two extras, from the command line. Everything else is `vramshim-report`'s."""

from __future__ import annotations

import argparse
import json
import sys
import warnings
from collections.abc import Sequence
from dataclasses import asdict
from typing import NoReturn

from vramshim import _second_opinion, _wandb
from vramshim._errors import Error, import_extra
from vramshim._report import Report, load
from vramshim._version import find_version


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(1, f"{self.prog}: {message}. Try --help.\n")  # 2 means a broken budget.


def _load(options: argparse.Namespace) -> Report:
    return load(
        options.paths,
        job=options.job,
        rank=options.rank,
        attempt=options.attempt,
        pid=options.pid,
        device=options.device,
        user_code=options.user_code,
    )


def _ask(options: argparse.Namespace) -> None:
    report = _load(options)
    summary = report.redacted_summary(redact_words=options.redact_word)
    message = _second_opinion.message_for(summary, options.question)
    preview = _second_opinion.printable(f"{_second_opinion.INSTRUCTIONS}\n\n{message}")
    if options.dry_run:
        print(
            json.dumps({"schema": 1, "sent": False, "summary": summary})
            if options.json
            else preview
        )
        return
    if options.confirm:
        with _second_opinion.connect() as client:
            host = client.base_url.host
        model = options.model or _second_opinion.default_model()
        print(
            f"{preview}\n\nSend this to {model} at {host}? [y/N] ",
            end="",
            file=sys.stderr,
            flush=True,
        )
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise Error("nothing was sent")
    opinion = report.second_opinion(
        options.question, model=options.model, redact_words=options.redact_word
    )
    if options.json:
        answer = {"second_opinion": asdict(opinion), "verdict": report.summary["verdict"]}
        print(json.dumps({"schema": 1, "sent": True, "summary": summary, **answer}))
    else:
        print(f"Measured: {_second_opinion.printable(report.verdict.summary)}\n\n{opinion}")


def _log_to_wandb(options: argparse.Namespace) -> None:
    wandb = import_extra("wandb")
    report = _load(options)
    content = _wandb.collect(report)
    # This machine, its code and its load are not the job's, and a run that crashed stays so.
    settings = wandb.Settings(
        x_disable_stats=True,
        x_disable_meta=True,
        x_update_finish_state=not options.run_id,
        disable_git=True,
        console="off",
    )
    try:
        with wandb.init(
            project=options.project,
            entity=options.entity,
            id=options.run_id,
            resume=options.run_id and "allow",
            name=None if options.run_id else report.summary["job"]["id"],
            settings=settings,
        ) as run:
            _wandb.log(content, run)
    except wandb.Error as error:
        raise Error(f"Weights & Biases: {error}") from error


def _parser() -> _Parser:
    shared = _Parser(add_help=False)
    shared.add_argument("paths", nargs="*", metavar="PATH", help="default: VRAMSHIM_DIR")
    shared.add_argument("--job", metavar="ID", help="this job, and not the newest")
    shared.add_argument("--rank", metavar="RANKS", help="only these ranks, such as 3 or 0,2-5")
    shared.add_argument("--attempt", type=int, metavar="N", help="only this attempt, from 1")
    shared.add_argument("--pid", type=int, help="only this process")
    shared.add_argument("--device", type=int, metavar="N", help="only this GPU")
    shared.add_argument(
        "--user-code", action="append", metavar="PATH", help="blame only such files"
    )
    parser = _Parser(prog="python -m vramshim", description=__doc__)
    parser.add_argument("--version", action="version", version=f"vramshim {find_version()}")
    verbs = parser.add_subparsers(required=True, metavar="VERB")

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        return verbs.add_parser(
            name, parents=[shared], help=summary, description=summary, allow_abbrev=False
        )

    ask = add("ask", "Send a redacted summary to Anthropic, for a second opinion")
    ask.set_defaults(run=_ask)
    ask.add_argument("--dry-run", action="store_true", help="show what would be sent, and stop")
    ask.add_argument("--confirm", action="store_true", help="show it, and ask before sending")
    ask.add_argument("--question", metavar="TEXT", help="your own, which is sent as it is")
    ask.add_argument("--model", help="default: the newest Sonnet that the client lists")
    ask.add_argument(
        "--redact-word", action="append", default=[], metavar="TEXT", help="also hide this word"
    )
    ask.add_argument("--json", action="store_true", help="print JSON")

    log = add("wandb", "Log the summary, timeline and page to Weights & Biases")
    log.set_defaults(run=_log_to_wandb)
    log.add_argument("--project", help="default: W&B's own")
    log.add_argument("--entity", help="default: W&B's own")
    log.add_argument("--run-id", metavar="ID", help="add to this run, such as the one that died")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    warnings.formatwarning = lambda message, *_, **__: f"{message}\n"
    try:
        options.run(options)
    except (Error, ImportError) as error:
        print(f"vramshim: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
