"""What `explain` prints without --full."""

import re
import tarfile

import pytest
from recordings import Script

from harness import Machine

SCREEN = 40


@pytest.fixture
def reader(tmp_path):
    return Machine(tmp_path, gpu=None)


def assert_fits(text):
    lines = text.splitlines()
    assert len(lines) <= SCREEN, text
    assert [line for line in lines if len(line) > 80 and "/" not in line] == []


def figures_of_account(text):
    """In units of the last digit, with the total last."""
    (table,) = re.findall(r", in [GM]iB\n(.*?\n  Total.*?)\n", text, re.DOTALL)
    figures = re.findall(r"  ~?([\d,]+\.\d+) *#*$", table, re.MULTILINE)
    assert len(figures) == len(table.splitlines())
    return [int(re.sub(r"\D", "", figure)) for figure in figures]


@pytest.mark.parametrize("ranks", [1, 4])
@pytest.mark.parametrize("scenario", ["healthy", "leak", "fragmentation", "killed"])
def test_it_fits_and_has_one_account_that_adds_up(reader, scenario, ranks):
    reader.report("sample", "--scenario", scenario, "--steps", "16", "--ranks", str(ranks))
    text, whole = reader.report(), reader.report("--full")
    assert_fits(text)
    *rows, total = figures_of_account(text)
    assert sum(rows) == total
    assert text.splitlines()[0] == whole.splitlines()[0]
    assert ("\nRanks " in text) == (ranks > 1)
    assert "Made up by" in text
    assert "Who held it" in whole


def test_a_leak_has_a_row_and_the_failure_its_phase(reader):
    reader.report("sample", "--steps", "16")
    report, text = reader.report_json(), reader.report()
    (oom,) = report["processes"][0]["ooms"]
    leaked = next(part for part in oom["parts"] if part["kind"] == "leaked")
    assert leaked["site"] == report["verdict"]["site"]
    assert leaked["bytes"] == report["findings"][0]["bytes"]
    assert re.search(rf"^  Leaked +{leaked['bytes'] / 2**30:.2f}  #", text, re.MULTILINE)
    assert oom["phase"] in ("forward", "backward")
    assert f"in the {oom['phase']} pass" in " ".join(text.split())
    assert " ".join(report["verdict"]["advice"].split()) in " ".join(text.split())


def test_a_killed_job_is_told_where_it_was_last_seen(reader):
    reader.report("sample", "--scenario", "killed", "--steps", "20", "--ranks", "4")
    assert "It was last seen in the backward pass." in " ".join(reader.report().split())


def test_the_next_best_remedies_come_with_their_savings(reader):
    reader.report("sample", "--scenario", "healthy", "--steps", "16")
    advice = reader.report_json()["advice"]
    others = [one for one in advice if one["effect"].startswith("saves") and not one["recommended"]]
    assert others
    savings = re.findall(r"~([\d.]+) GiB less: ", reader.report())
    assert savings == [f"{one['bytes'] / 2**30:.2f}" for one in others[:3]]


def test_long_names_and_many_caveats_fit_and_none_goes_unmentioned(reader):
    gaps = {f"gap.{i}": f"number {i} " + "is long " * 30 for i in range(30)}
    name = "word " * 200
    Script(**gaps).train(name, name).run_out(name, name).record(reader.recordings, status=1)
    text = reader.report()
    assert_fits(text)
    left_out = int(re.search(r"(\d+)\s+more\s+caveats", text)[1])
    assert text.count("Gap: ") + left_out == reader.report("--full").count("Gap: ") == 30


def test_a_bundle_keeps_the_whole_report(reader):
    Script().train().run_out().record(reader.recordings, status=1)
    reader.report("diagnose", "-o", "bundle.tar.gz", status=2)
    with tarfile.open(reader.folder / "bundle.tar.gz") as bundle:
        (summary,) = (name for name in bundle.getnames() if name.endswith("summary.txt"))
        assert b"Who held it" in bundle.extractfile(summary).read()
