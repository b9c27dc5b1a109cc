"""`tui`, driven in tmux."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from tmux_terminal import Terminal, eventually

from harness import MIB, Machine
from harness.paths import CMAKE_BUILD, REPORT, built
from reader.recordings import BASE, Script

HOSTILE = "<b>'\"&\x1b]2;owned\x07\x1b[2J"
SPELLED_OUT = "<b>'\"&\\x1b]2;owned\\x07\\x1b[2J"


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path, gpu=None)


@pytest.fixture
def terminal(machine):
    terminal = Terminal(machine)
    yield terminal
    terminal.close()


def failing(script=None, **names):
    """As Script.train, but a step takes a second. Its peak is at 2.25 s and its OOM at 3 s."""
    script = (script or Script()).at("train.py", 1).segment(BASE, 100 * MIB)
    file, function = names.get("file", "train.py"), names.get("function", "main")
    for step in range(3):
        script.at(file, 2, function).do("alloc", BASE + step * 20 * MIB, 10 * MIB)
        script.do("wait", 250_000_000).at(file, 3, function).do("alloc", BASE + 60 * MIB, 40 * MIB)
        script.do("wait", 500_000_000).do("free", BASE + 60 * MIB).do("wait", 250_000_000)
        script.do("step")
    return script.run_out(file, function)


def record(script, machine, job="job", start_ns=1_700_000_000 * 10**9):
    script.record(machine.recordings, job, status=1, start_ns=start_ns)


def test_every_view_agrees_with_explain(machine, terminal):
    record(failing(), machine)
    summary = machine.report_json()["verdict"]["summary"]
    terminal.start().shows("[1 Overview]", summary[:60], "peak 70.00 MiB", "q quit")
    terminal.press("End").shows("Record", without=[summary[:60]])
    terminal.press("2").shows("OOM 1 asked for 60.00 MiB", "free cache")

    screen = terminal.press("3").shows(
        "Segments at OOM 1", "largest hole is 50.00 MiB", "Pinned by 3"
    )
    request, segment = (
        len(re.search(rf"{figure}  (\S+)", screen)[1]) for figure in ("failed", "70.00 MiB")
    )
    assert request / segment == pytest.approx(0.6, abs=0.02)

    screen = terminal.press("4", "p").shows("Held at the peak", "1 of 2", "Stack   train.py:3")
    assert re.search(r"40.00 MiB +57% .* 1  train.py:3 in main", screen)
    terminal.press("Down").shows("2 of 2", "Stack   train.py:2")
    terminal.press("Enter").shows("Stack   train.py:2", without=["Held at"])
    terminal.press("Escape").shows("Held at")
    terminal.press("b", "b").shows("Category")
    terminal.press("5").shows("OOM, exit 1", "60.00 MiB asked for at train.py:4")
    terminal.press("6").shows("critical", "Seen")
    terminal.press("?").shows("Move the cursor")


def test_the_cursor_chooses_the_moment_and_zooming_keeps_the_peak(machine, terminal):
    record(failing(), machine)
    terminal.start("--at", "peak").shows("[1 Overview]", "peak")
    terminal.press("2").shows("2.25 s, after 2 steps  70.00 MiB live")
    terminal.press("H").shows("after 1 step  20.00 MiB live")
    terminal.press("Enter").shows("[4 Sites]", "after 1 step: 20.00 MiB")
    terminal.press("[").shows("at the end of step 1", "10.00 MiB")
    # Past what the first pass kept, so that the window is read again.
    terminal.press("2", "p", *"+" * 10).shows("zoomed to 2.9 ms", "2.25000 s", "70.00 MiB live")

    def moves_by_a_fine_column():
        terminal.press("p").shows("70.00 MiB live")
        return "2.2499" in terminal.press("Left").shows("30.00 MiB live")

    assert eventually(moves_by_a_fine_column)
    terminal.press("0", "b").shows("by owner", "live tensors", without=["zoomed"])


def test_ranks_are_filtered_and_opened_and_another_job_is_chosen(machine, terminal):
    record(failing(), machine, "earlier")
    machine.report("sample", "--ranks=18", "--steps=2", "--scenario", "healthy")
    terminal.start().shows("sample-healthy")
    terminal.press("5").shows("of 18")
    terminal.press("/", *"3,10-12", "Enter").shows('1 of 4 with "3,10-12"')
    terminal.press("Down", "Enter").shows("rank 10 (pid", "[2 Timeline]", "activations")
    terminal.press("5", "/", *"quit").shows('none with "quit"')
    terminal.press("Enter", "7").shows("2 jobs", "earlier")
    terminal.press("Down", "Enter").shows("[1 Overview]", "Job earlier", "peak 70.00 MiB")


def test_each_view_names_its_gpu_and_the_cursor_tells_of_phases_and_marks(machine, terminal):
    record(Script().on_two_gpus(mark=HOSTILE), machine)
    terminal.start(size=(80, 40)).shows("[1 Overview]", "peak 70.00 MiB", "\nGPU 1   ")
    terminal.press("4").shows("GPU 1: Held at OOM 1", "train.py:2")
    terminal.press("d").shows("GPU 0: Held at the peak", "load.py:9")
    terminal.press("2", "m").shows("GPU 0 (", " 2.00 s", f"In warm-up, marked {SPELLED_OUT}")
    terminal.press("o", "3").shows("GPU 1: Segments at OOM 1")


def test_a_live_run_is_followed_to_its_end(machine, terminal):
    writer = built(CMAKE_BUILD / "tests" / "reader" / "scripted_writer")
    with subprocess.Popen([writer, machine.recordings, "job"], stdin=subprocess.PIPE) as job:

        def do(*words):
            job.stdin.write("\t".join(map(str, words)).encode() + b"\n")
            job.stdin.flush()

        do("segment", BASE, 100 * MIB)
        do("alloc", BASE, 10 * MIB)
        while "10.00 MiB" not in machine.report("top", status=None):
            assert job.poll() is None
        terminal.start().shows("LIVE")
        terminal.press("4").shows("Held at the end", "10.00 MiB")
        do("alloc", BASE + 10 * MIB, 32 * MIB)
        terminal.shows("42.00 MiB")
        terminal.press("Space").shows("PAUSED")
        terminal.press("Space").shows("LIVE")
        do("oom", 900 * MIB, 0)
        do("exit", 1)
    terminal.shows("Held at OOM 1", without=["LIVE"])
    terminal.press("1").shows("Out of memory")


def test_it_never_wakes_while_nothing_happens(machine, terminal):
    record(failing(), machine)
    terminal.start().shows("peak 70.00 MiB", without=["%"])

    def wakings():
        statuses = Path(f"/proc/{terminal.pid}/task").glob("*/status")
        return sum(
            int(re.search(r"\nvoluntary_ctxt_switches:\s+(\d+)", s.read_text())[1])
            for s in statuses
        )

    def sleeps_for_a_second():
        before = wakings()
        time.sleep(1)
        return wakings() == before

    assert eventually(sleeps_for_a_second)


@pytest.mark.parametrize(
    ("ending", "status"),
    [("q", 0), ("C-c", 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129), (signal.SIGABRT, 134)],
)
def test_the_terminal_is_restored(machine, terminal, ending, status):
    record(failing(), machine)
    terminal.start().shows("Out of memory")
    if isinstance(ending, str):
        terminal.press(ending)
    else:
        os.kill(terminal.pid, ending)
    terminal.shows(f"status {status}.")
    assert terminal.is_restored()


def test_it_is_suspended_resumed_and_resized(machine, terminal):
    record(failing(), machine)
    terminal.start().shows("Out of memory")
    terminal.press("C-z").shows("status 148.")
    assert terminal.is_restored()
    terminal.press("Enter").shows("Out of memory")
    terminal.press("2").shows("[2 Timeline]")
    terminal.tmux("resize-window", "-x", 20, "-y", 5)
    terminal.shows("Needs 40x12")
    terminal.tmux("resize-window", "-x", 170, "-y", 50)
    rows = terminal.shows("[2 Timeline]", "q quit").splitlines()
    assert len(rows) == 50
    assert len(rows[-1]) == 169
    terminal.press("q").shows("status 0.")
    assert terminal.is_restored()


def test_a_recording_of_one_moment_can_be_browsed(machine, terminal):
    record(Script().train(), machine)
    terminal.start().shows("[1 Overview]", "exited with status 1")
    terminal.press("2").shows("One moment only")
    terminal.press("+", "Left", "Enter").shows("Held at the end", "30.00 MiB")


def test_errors_are_left_on_a_restored_terminal(terminal):
    terminal.start("./nowhere").shows("./nowhere does not exist", "status 1.")
    assert terminal.is_restored()


def test_without_a_terminal_it_says_what_to_do(machine):
    result = machine.run([built(REPORT), "tui"], shim=False, status=1)
    assert "needs a terminal" in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(("locale", "marks"), [("C", "_.,-~=*#"), ("en_GB.UTF-8", "▁▂▃▄▅▆▇█")])
def test_the_trend_of_the_text_report_suits_the_locale(machine, locale, marks):
    record(failing(), machine)
    text = machine.run([built(REPORT), "--full"], shim=False, env={"LC_ALL": locale}).stdout
    trend = set(re.search(r"^Trend +(\S+)$", text, re.MULTILINE)[1])
    assert marks[-1] in trend and trend <= set(marks)


def test_names_show_as_text(machine, terminal):
    script = failing(Script(host=HOSTILE), file=f"{HOSTILE}.py", function="训练")
    record(script, machine)
    terminal.start(size=(170, 40)).shows("Out of memory", f"on {SPELLED_OUT}")
    for key, view in zip("3456", ("Segments at", "Held at", "Ending", "Seen"), strict=True):
        terminal.press(key).shows(view, f"{SPELLED_OUT}.py:", "训练", "q quit")
    assert "owned" not in terminal.tmux("display", "-p", "#{pane_title}")


@pytest.mark.parametrize("variables", [{}, {"NO_COLOR": "1"}, {"LC_ALL": "C"}])
def test_colour_and_characters_suit_the_terminal(machine, terminal, variables):
    record(failing(function="é"), machine)
    terminal.start(**variables).shows("peak 70.00 MiB")
    screens = terminal.screen("-e")
    screens += terminal.press("End").shows("Record")
    for key, view in zip("234", ("asked for", "Segments at", "Held at"), strict=True):
        terminal.press(key).shows(view, "q quit")
        screens += terminal.screen("-e")
    assert bool(re.search(r"\x1b\[[34][0-8]", screens)) == ("NO_COLOR" not in variables)
    assert screens.isascii() == ("LC_ALL" in variables)
    assert ("\\u00e9" in screens) == ("LC_ALL" in variables)
    assert ("■" in screens) == (not variables)
