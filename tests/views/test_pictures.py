"""`export --format svg` and `png`."""

import re
import struct
import zlib
from xml.etree import ElementTree

import pytest

from harness import MIB, Machine
from harness.paths import REPORT, built
from reader.recordings import BASE, Script

SVG = "{http://www.w3.org/2000/svg}"
RED, FREE, LIVE = "#c1121f", "#cfe2f0", "#4a86b8"


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path, gpu=None)


class Picture:
    def __init__(self, machine, *arguments):
        self.root = ElementTree.fromstring(
            machine.report("export", "-f", "svg", *map(str, arguments))
        )
        self.texts = [element.text for element in self.root.iter(f"{SVG}text")]

    def boxes(self, colour):
        """The left, top, right and bottom of each area of that colour."""
        for path in self.root.iterfind(f"{SVG}path[@fill='{colour}']"):
            xs, ys = [], []
            for command, figures in re.findall(r"([MLHV])([-\d. ]+)", path.get("d")):
                numbers = [float(word) for word in figures.split()]
                xs += numbers[:1] if command != "V" else []
                ys += numbers[-1:] if command != "H" else []
            yield min(xs), min(ys), max(xs), max(ys)


def test_a_timeline_is_to_scale_and_keeps_a_spike_of_a_microsecond(machine):
    script = Script().segment(BASE, 512 * MIB).do("alloc", BASE, 64 * MIB).do("wait", 10**11)
    script.do("alloc", BASE + 64 * MIB, 320 * MIB).do("wait", 1000).do("free", BASE + 64 * MIB)
    script.do("wait", 10**11).do("oom", 900 * MIB, 0).record(machine.recordings, start_ns=10**18)
    picture = Picture(machine, "--by", "owner")
    live, cache = next(picture.boxes(LIVE)), next(picture.boxes(FREE))
    assert (live[3] - live[1]) / (cache[3] - cache[1]) == pytest.approx(384 / 512, abs=0.001)
    assert {"peak 384.0 MiB", "OOM: 900.0 MiB asked for", "1.00 GiB usable"} <= set(picture.texts)
    assert picture.texts[0] == machine.report_json()["verdict"]["summary"]

    later = Picture(machine, "--by", "owner", "--from", 150, "--title", "Later")
    assert later.texts[0] == "Later"
    assert "64.00 MiB" in later.texts
    assert "peak 384.0 MiB" not in later.texts


def test_the_drivers_allocations_count_for_their_owners_or_for_the_segment_in_them(machine):
    script = Script().at("train.py", 1).segment(BASE, 100 * MIB)
    for i in range(3000):
        script.at(f"{'ab'[i % 2]}.py", i % 5).do("driver_alloc", BASE + (200 + i) * MIB, MIB // 8)
    for i in range(0, 1600, 2):
        script.do("driver_free", BASE + (200 + i) * MIB)
    # This one becomes the allocator's only after others have come.
    script.at("a.py", 0).do("driver_alloc", BASE + 100 * MIB, 64 * MIB)
    script.do("driver_alloc", BASE + 170 * MIB, MIB).do("segment", BASE + 100 * MIB, 64 * MIB)
    script.do("segment", BASE + 180 * MIB, 8 * MIB).do("driver_alloc", BASE + 180 * MIB, 8 * MIB)
    script.do("wait", 10**9).do("alloc", BASE, 10 * MIB).do("wait", 10**9).do("step")
    script.record(machine.recordings, start_ns=10**18)
    texts = Picture(machine, "--by", "owner").texts
    figures = [texts[texts.index(name) - 1] for name in ("a.py", "b.py", "free cache")]
    assert figures == ["88.50 MiB", "187.5 MiB", "162.0 MiB"]


def test_each_gpu_has_a_panel_above_the_users_phases_and_marks(machine):
    Script().on_two_gpus().record(machine.recordings, status=1, start_ns=10**18)
    texts = Picture(machine).texts
    order = ["peak 30.00 MiB", "OOM: 60.00 MiB asked for", "marks", "loaded", "named", "warm-up"]
    assert [text for text in texts if text in order] == [*order, "warm-up"]  # And in its key.


def test_the_failed_request_is_drawn_to_the_scale_of_the_segments(machine):
    Script().train().run_out().record(machine.recordings, status=1)
    picture = Picture(machine, "--picture", "segments")
    (request,) = (right - left for left, _, right, _ in picture.boxes(RED))
    hole, segment, _key = (right - left for left, _, right, _ in picture.boxes(FREE))
    assert (request / segment, hole / segment) == pytest.approx((0.6, 0.5), abs=0.001)
    assert "in 1 segment, pinned by 10.00 MiB from train.py:2 in main" in picture.texts

    at_peak = Picture(machine, "--picture", "segments", "--at", "peak")
    assert not list(at_peak.boxes(RED))
    assert "train.py:3, 40.00 MiB" in at_peak.texts


@pytest.mark.parametrize("ranks", [3, 14])
def test_the_rank_that_failed_first_stands_out(machine, ranks):
    machine.report(
        "sample", "--scenario", "fragmentation", "--steps=1", f"--ranks={ranks}", "--seed=2"
    )
    first = machine.report_json("ranks")["job"]["first_failure"]["rank"]
    picture = Picture(machine, "--picture", "ranks")
    red = [element.text for element in picture.root.iterfind(f"{SVG}text[@fill='{RED}']")]
    assert red[0] == f"rank {first}"
    assert {f"rank {rank}" for rank in range(ranks)} <= set(picture.texts)
    assert len(list(picture.boxes(LIVE))) == (ranks if ranks == 3 else 0)  # Or else a heat map.
    assert any(text.startswith("Made up by") for text in picture.texts)


@pytest.mark.parametrize("name", ["timeline", "segments", "ranks"])
def test_names_show_as_text(machine, name):
    hostile = "</text><script>&\"'\x1b[2J\udcff\uffff"
    script = Script(host=hostile).train(f"{hostile}.py".replace("/", "|"))
    script.run_out("<script>.py").record(machine.recordings, status=1)
    picture = Picture(machine, "--picture", name, "--title", hostile)
    assert picture.texts[0] == "</text><script>&\"'\\x1b[2J\\xff\ufffd"
    tags = {element.tag.removeprefix(SVG) for element in picture.root.iter()}
    assert tags == {"svg", "title", "rect", "path", "text"}


def read_png(data):
    """Its width and height, and a function that gives the colour of a pixel in its first rows."""
    assert data[:8] == b"\x89PNG\r\n\x1a\n"
    width, height, depth, kind = struct.unpack_from(">IIBB", data, 16)
    assert (depth, kind) == (8, 6)
    raw = zlib.decompressobj().decompress(data[data.index(b"IDAT") + 4 :])
    assert len(raw) == height * (1 + 4 * width)

    def colour(x, y):
        above = [0] * (4 * x + 8)
        for start in range(0, (y + 1) * (1 + 4 * width), 1 + 4 * width):
            row = [0] * 4
            for i, byte in enumerate(raw[start + 1 : start + 4 * x + 5]):
                a, b, c = row[i], above[i + 4], above[i]
                paeth = min((a, b, c), key=lambda each, p=a + b - c: abs(p - each))
                row.append((byte + (0, a, b, (a + b) // 2, paeth)[raw[start]]) % 256)
            above = row
        return "#" + bytes(above[-4:-1]).hex()

    return width, height, colour


def test_a_png_shows_what_the_svg_does(machine):
    Script().train().run_out().record(machine.recordings, status=1)
    picture = Picture(machine, "--picture", "segments")
    machine.report("export", "-f", "png", "--picture", "segments", "-o", "out.png")
    width, height, colour = read_png((machine.folder / "out.png").read_bytes())
    assert (width, height) == (
        2 * int(picture.root.get("width")),
        2 * int(picture.root.get("height")),
    )
    for expected in (RED, FREE):
        left, top, _, _ = next(picture.boxes(expected))
        assert colour(int(2 * left) + 3, int(2 * top) + 3) == expected
    assert colour(0, 0) == "#ffffff"

    machine.report("export", "-f", "png", "--theme", "dark", "-o", "out.png")
    assert read_png((machine.folder / "out.png").read_bytes())[2](0, 0) == "#14181d"


def test_polled_totals_have_a_timeline_and_no_segments(machine):
    log = machine.folder / "smi.csv"
    rows = (
        f"2026/01/01 00:00:0{i}.000, 0, {used} MiB, 8192 MiB\n"
        for i, used in enumerate((1, 4096, 9))
    )
    log.write_text("timestamp, index, memory.used [MiB], memory.total [MiB]\n" + "".join(rows))
    assert {"in use, not split up", "~4.00 GiB", "8.00 GiB usable"} <= set(
        Picture(machine, log).texts
    )
    command = [built(REPORT), "export", log, "-f", "svg", "--picture", "segments"]
    assert "Try --picture timeline" in machine.run(command, shim=False, status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--at peak", "--at does not apply to --picture timeline, but to --picture segments"),
        ("--from 9999", "--from is after the last event"),
        ("--picture ranks --from 9999", "--from is after the job's end"),
        ("--picture segments --at oom", "has no OOM"),
        ("--device 3", "No process used GPU 3"),
    ],
)
def test_what_cannot_be_drawn_leaves_a_reason_and_no_file(machine, arguments, message):
    Script().train().record(machine.recordings)
    command = [built(REPORT), "export", "-f", "png", "-o", "out.png", *arguments.split()]
    assert message in machine.run(command, shim=False, status=1).stderr
    assert not (machine.folder / "out.png").exists()
