"""`load`: a recording, and the reader's answers about it."""

from __future__ import annotations

import html
import json
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vramshim import _reader, _second_opinion, _wandb
from vramshim._errors import Error
from vramshim._results import Finding, Rows, Verdict, build
from vramshim._second_opinion import SecondOpinion
from vramshim._shim import shim

_FRAME_STYLE = "width:100%;height:720px;border:1px solid #8884;resize:vertical"


class Report:
    """One job, as `load` found it. Methods read the files again, and so follow a running job."""

    def __init__(self, paths: Sequence[str], selection: dict[str, object]) -> None:
        self._paths = list(paths)
        self._selection = selection
        self._redacted: dict[tuple[str, ...], str] = {}
        #: All of `explain --json`.
        self.summary: dict[str, Any] = self.json("explain")
        self.verdict: Verdict = build(Verdict, self.summary["verdict"])
        self.findings: Rows[Finding] = Rows(build(Finding, f) for f in self.summary["findings"])
        # A newer job may appear in the same folder.
        self._selection = {**selection, "job": self.summary["job"]["id"]}
        if not self._paths:  # The default one is relative, and a notebook may change folder.
            processes = self.json("info")["jobs"][0]["processes"]
            self._paths = sorted({os.path.dirname(os.path.abspath(p["path"])) for p in processes})

    def text(self, verb: str = "explain", /, **options: object) -> str:
        """What a verb prints. Options are its flags: `text("top", by="module", at="oom")`."""
        return _reader.run(verb, self._paths, {**self._selection, **options})

    def json(self, verb: str = "explain", /, **options: object) -> dict[str, Any]:
        """What a verb prints with --json."""
        return _reader.run_json(verb, self._paths, {**self._selection, **options})

    def html(self, **options: object) -> str:
        """The report as one page that needs no network."""
        return self._file("html", **options).decode()

    def steps(self, **options: object) -> Rows[dict[str, Any]]:
        """One process's steps, each with its phases and values. Options are those of `steps`."""
        document = self.json("steps", **options)
        _reader.warn(caveat["text"] for caveat in document["caveats"])
        return Rows(document["steps"])

    def events(self, **options: object) -> Rows[dict[str, Any]]:
        """One process's events. Filter a long run: `events(kind="alloc", min_size="100M")`."""
        return self._table("events", options)

    def timeline(self, **options: object) -> Rows[dict[str, Any]]:
        """A row for each rank, GPU and bucket of time: `timeline(buckets=200)`."""
        return self._table("timeline", options)

    def log_to_wandb(self, run: Any = None) -> None:
        """Adds the summary, timeline and page to a Weights & Biases run, by default the current."""
        _wandb.log(_wandb.collect(self), run)

    def redacted_summary(self, *, redact_words: Sequence[str] = ()) -> str:
        """The report that `second_opinion` sends, to the letter. This sends nothing."""
        words = (redact_words,) if isinstance(redact_words, str) else tuple(redact_words)
        if words not in self._redacted:
            bundle = self._file("diagnose", redact=True, redact_word=words, max_snapshots=0)
            self._redacted[words] = _second_opinion.summary_in(bundle)
        return self._redacted[words]

    def second_opinion(
        self,
        question: str | None = None,
        *,
        model: str | None = None,
        redact_words: Sequence[str] = (),
    ) -> SecondOpinion:
        """Sends `redacted_summary()` and the question to Anthropic, with ANTHROPIC_API_KEY."""
        with _second_opinion.connect() as client:
            summary = self.redacted_summary(redact_words=redact_words)
            return _second_opinion.ask(client, summary, question, model)

    def _table(self, name: str, options: dict[str, object]) -> Rows[dict[str, Any]]:
        lines = self.text("export", format="jsonl", table=name, **options).split("\n")
        return Rows(json.loads(line) for line in lines if line)

    def _file(self, verb: str, **options: object) -> bytes:
        with tempfile.TemporaryDirectory(prefix="vramshim-") as folder:
            file = Path(folder, "output")
            self.text(verb, **options, output=file)
            return file.read_bytes()

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"<vramshim.Report of job {self.summary['job']['id']!r}: {self.verdict.summary!r}>"

    def _repr_html_(self) -> str:
        # The verdict stands outside the frame, which an untrusted notebook and GitHub remove.
        verdict = f"<p><b>{html.escape(self.verdict.summary)}</b></p>"
        try:
            page = self.html()
        except Error as error:
            return f"{verdict}<p>The page could not be made: {html.escape(str(error))}</p>"
        return (
            f'<div>{verdict}<iframe title="vramshim report" sandbox="allow-scripts" '
            f'style="{_FRAME_STYLE}" srcdoc="{html.escape(page)}"></iframe></div>'
        )


def load(
    path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None = None,
    *,
    job: str | None = None,
    rank: int | str | None = None,
    attempt: int | None = None,
    pid: int | None = None,
    device: int | None = None,
    user_code: str | Sequence[str] | None = None,
) -> Report:
    """Reads a folder of recordings, a bundle, or another tool's file, as `vramshim-report` does.

    With no path it reads the job that this process is part of, if that is being recorded, and
    otherwise the newest in VRAMSHIM_DIR.
    """
    own_folder = shim.flush() if shim is not None else None
    if path is None:
        path = own_folder if own_folder and job is None else ()
    given = [path] if isinstance(path, (str, os.PathLike)) else path
    paths = [os.path.abspath(os.path.expanduser(each)) for each in given]
    selection = {"job": job, "rank": rank, "attempt": attempt, "pid": pid, "device": device}
    return Report(paths, {**selection, "user_code": user_code})
