"""Logs a report to Weights & Biases, through its own client."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING, Any, NamedTuple

from vramshim._errors import Error, import_extra
from vramshim._results import columns_of

if TYPE_CHECKING:
    from vramshim._report import Report

_MAX_ROWS = 10_000  # W&B cuts a chart's table off there.
_MAX_BUCKETS = 500
_GIB = 1 << 30


def _summary(report: Report) -> dict[str, object]:
    processes = report.summary["processes"]
    devices = [device for process in processes for device in process["devices"]]

    def known(items: list[Any], key: str) -> list[Any]:
        return [item[key] for item in items if item.get(key) is not None]

    verdict = report.verdict
    exact, lost = known(processes, "exact"), known(processes, "lost_events")
    return {
        "job": report.summary["job"]["id"],
        "cause": verdict.cause,
        "verdict": verdict.summary,
        "site": verdict.site and str(verdict.site),
        "advice": verdict.advice,
        "score": report.summary["score"]["points"],
        "steps": max(known(processes, "steps"), default=None),
        "exact": all(exact) if exact else None,
        "lost_events": sum(lost) if lost else None,
        **{
            key: max(known(devices, key), default=None)
            for key in ("peak_allocated_bytes", "peak_reserved_bytes", "peak_driver_bytes")
        },
    }


def _table(wandb: Any, rows: list[Any]) -> Any:
    columns = columns_of(rows)
    data = [list(row) for row in zip(*columns.values())]
    return wandb.Table(columns=list(columns), data=data, allow_mixed_types=True)


def _chart(wandb: Any, timeline: list[dict[str, Any]]) -> Any:
    """A line for each GPU: the most in each bucket, of the finest gauge that it has."""
    lines: dict[str, tuple[list[float], list[float]]] = {}
    for row in timeline:
        process = f"pid {row['pid']}" if row["rank"] is None else f"rank {row['rank']}"
        for gauge in ("allocated", "driver", "device_used"):
            if (size := row[f"{gauge}_max_bytes"]) is not None:
                xs, ys = lines.setdefault(f"{process}, GPU {row['device']}, {gauge}", ([], []))
                xs.append(row["to_seconds"])
                ys.append(size / _GIB)
                break
    if not lines:
        return None
    xs_of_lines, ys_of_lines = (list(axis) for axis in zip(*lines.values()))
    return wandb.plot.line_series(
        xs_of_lines, ys_of_lines, keys=list(lines), title="GPU memory (GiB)", xname="Seconds"
    )


class Content(NamedTuple):
    summary: dict[str, object]
    findings: list[dict[str, Any]]
    timeline: list[dict[str, Any]]
    page: str


def collect(report: Report) -> Content:
    """Does all the reading, so that a recording that cannot be read starts no run."""
    gpus = sum(len(process["devices"]) for process in report.summary["processes"])
    return Content(
        _summary(report),
        [{**vars(each), "evidence": {}} for each in report.findings],
        report.timeline(buckets=max(1, min(_MAX_BUCKETS, _MAX_ROWS // max(gpus, 1)))),
        report.html(),
    )


def log(content: Content, run: Any) -> None:
    wandb = import_extra("wandb")
    if (run := run or wandb.run) is None:
        raise Error("there is no Weights & Biases run: call wandb.init() first, or pass one")
    media = {
        "report": wandb.Html(io.StringIO(content.page), inject=False),
        "findings": _table(wandb, content.findings),
        "timeline": _table(wandb, content.timeline),
        "memory": _chart(wandb, content.timeline),
    }

    def named(values: dict[str, Any]) -> dict[str, Any]:
        return {f"vramshim/{key}": value for key, value in values.items() if value is not None}

    # A commit would advance the step, and W&B would then drop the job's own figures for this one.
    run.log(named(media), commit=False)
    run.summary.update(named(content.summary))
