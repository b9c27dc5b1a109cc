"""The page of `html` and `serve`, in Chromium. Its figures are held against those of the verbs."""

import html
import re
import time
from urllib.parse import parse_qs, urlsplit

import pytest
from recordings import BASE, Script
from serving import live_job, serve

from harness import MIB, Machine, browser
from harness.paths import ROOT

DATA = ROOT.parent / "shared" / "data"
VIEWS = ["Verdict", "Timeline", "Allocations", "Segments", "Live memory", "Flame graph"]
VIEWS += ["Leaks", "Steps", "What if"]
PATIENCE_MS = 180_000
TWO_FRAMES = "() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def size(count):
    """As the reports write it."""
    value, units = count / 1024, ["KiB", "MiB", "GiB"]
    while value >= 1023.95:
        value, units = value / 1024, units[1:]
    return f"{count} B" if count < 1024 else f"{value:.{2 if value < 99.995 else 1}f} {units[0]}"


class Tab:
    def __init__(self, page):
        self.page, self.faults, self.requests = page, [], []
        page.on("console", lambda m: m.type in ("error", "warning") and self.faults.append(m.text))
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("request", lambda request: self.requests.append(request.url))

    def settle(self):
        self.page.locator("main").wait_for()
        self.page.evaluate(TWO_FRAMES)
        expect(self.page.locator("[aria-busy=true]")).to_have_count(0)

    def open(self, address, fragment=""):
        self.page.goto("about:blank")
        self.page.goto(f"{address}#{fragment}")
        self.settle()

    def click(self, name):
        self.page.get_by_role("button", name=name, exact=True).first.click()
        self.settle()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.settle()

    def text(self, selector="main"):
        return " ".join(self.page.locator(selector).first.inner_text().split())

    def rows(self):
        cells = "(rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"
        return self.page.locator("main tbody tr").evaluate_all(cells)

    def tile(self, name):
        return self.page.locator(f".tiles dt:text-is('{name}') + dd").inner_text()

    def point(self, across, down, selector=".main-chart"):
        box = self.page.locator(selector).bounding_box()
        return box["x"] + across * box["width"], box["y"] + down * box["height"]

    def drawn_peak(self):
        return int(self.page.locator(".main-chart").get_attribute("data-peak"))

    def link(self, key):
        """Once the address has that key."""
        expect(self.page).to_have_url(re.compile(f"[#&]{key}="))
        return parse_qs(urlsplit(self.page.url).fragment)[key][0]


def expect(subject):
    return browser.playwright().expect(subject)


@pytest.fixture(scope="module")
def window():
    with browser.chromium() as chromium:
        browser.playwright().expect.set_options(timeout=PATIENCE_MS)
        context = chromium.new_context(viewport={"width": 1200, "height": 760})
        context.set_default_timeout(PATIENCE_MS)
        yield context


@pytest.fixture
def tab(window):
    tab = Tab(window.new_page())
    yield tab
    tab.page.close()
    assert tab.faults == []
    assert [url for url in tab.requests if not url.startswith(("file:", "http://127.0.0.1:"))] == []


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return Machine(tmp_path_factory.mktemp("pages"), gpu=None)


def page_of(machine, path, *words):
    file = machine.folder / f"{len(list(machine.folder.glob('*.html')))}.html"
    machine.report("html", path, *words, "-o", file)
    return file.as_uri()


def sample(machine, name, options):
    machine.report("sample", name, *options.split())
    return name


@pytest.fixture(scope="module")
def leak(shop):
    baseline = sample(shop, "healthy", "--scenario healthy --steps 4")
    return page_of(shop, sample(shop, "leak", "--steps 16"), "--baseline", baseline)


@pytest.fixture(scope="module")
def long_run(shop):
    """More blocks than a page holds."""
    return sample(shop, "long", "--scenario healthy --steps 480")


def holders(machine, path, at):
    (device,) = machine.report_json("top", path, "--at", at)["devices"]
    return sorted(
        (
            f"{h['site']['file'].split('/')[-1]}:{h['site']['line']}",
            str(h["count"]),
            size(h["bytes"]),
        )
        for h in device["holders"]
    )


def live_rows(tab):
    return sorted((row[0].split()[0].split("/")[-1], row[2], row[4]) for row in tab.rows())


def test_it_opens_on_the_verdict_and_every_view_says_what_its_verb_does(tab, shop, leak):
    report = shop.report_json("leak")
    tab.open(leak)
    assert tab.text("h1") == report["verdict"]["summary"]
    assert report["verdict"]["advice"] in tab.text()
    assert tab.tile("Failed request") == size(report["processes"][0]["ooms"][0]["requested_bytes"])
    assert "Made up by" in tab.text("footer")

    tab.click("See what grows →")
    (device,) = shop.report_json("leaks", "leak")["devices"]
    assert tab.tile("GPU 0 leaks") == size(device["bytes_per_step"])
    tab.click("Steps")
    steps = shop.report_json("steps", "leak")["steps"]
    assert [row[2] for row in tab.rows()[-len(steps) :]] == [size(s["peak_bytes"]) for s in steps]
    tab.click("What if")
    tried = shop.report_json("whatif", "leak")["scenarios"]
    assert [row[-2] for row in tab.rows()[:-1]] == [size(s["peak_reserved_bytes"]) for s in tried]
    assert "a setting can only delay its failure" in tab.text()
    tab.click("Compare")
    change = shop.report_json("diff", "healthy", "leak")["change_bytes"]
    assert tab.tile("Change in the peak") == f"+{size(change)}"
    assert tab.rows()[0][0] == "train.py:88 in compute_loss"
    assert tab.requests == [leak]


def test_the_account_has_the_names_of_the_text_and_every_row_has_a_colour(tab, shop, leak):
    tab.open(leak)
    text = " ".join(shop.report("leak").split())
    rows = tab.page.locator("table.compact tbody tr")
    names = rows.evaluate_all("(rows) => rows.map((row) => row.cells[0].childNodes[1].textContent)")
    beyond_tensors = names[names.index("Free cache") :]
    assert len(beyond_tensors) > 2
    assert [name for name in beyond_tensors if name not in text] == []
    inks = "(swatches) => swatches.map((each) => getComputedStyle(each).backgroundColor)"
    light = rows.locator(".swatch").evaluate_all(inks)
    tab.press("t")
    dark = rows.locator(".swatch").evaluate_all(inks)
    tab.press("t")
    assert len(set(light)) == len(set(dark)) == len(names)
    assert light != dark
    assert "rgba(0, 0, 0, 0)" not in light + dark


def test_its_policy_forbids_any_request(tab, shop, leak):
    tab.open(leak)
    with serve(shop, "healthy") as server:
        attempt = "(url) => fetch(url, {mode: 'no-cors'}).then(() => 'sent', () => 'refused')"
        assert tab.page.evaluate(attempt, server["url"]) == "refused"
    assert any("Content Security Policy" in fault for fault in tab.faults)
    tab.faults.clear()


def test_zooming_and_panning_keep_the_true_peak_and_a_link_restores_the_view(tab, shop, leak):
    peak = shop.report_json("leak")["processes"][0]["devices"][0]["peak_allocated_bytes"]
    tab.open(leak, "view=timeline&at=peak")
    assert tab.drawn_peak() == peak
    for _ in range(3):
        tab.press(*"wwwww")
        assert tab.drawn_peak() == peak
    tab.press(*"a" * 9)
    assert tab.drawn_peak() < peak

    tab.press("f")
    tab.page.mouse.move(*tab.point(0.6, 0.5))
    tab.page.mouse.wheel(0, -400)
    expect(tab.page.locator(".main-chart")).not_to_have_attribute("data-peak", str(peak))
    tab.page.mouse.click(*tab.point(0.4, 0.5))
    tab.click("Owner")
    assert tab.link("stack") == "owner"
    assert float(tab.link("from")) < float(tab.link("at")) < float(tab.link("to"))
    before = tab.text(), tab.drawn_peak()
    tab.open(leak, urlsplit(tab.page.url).fragment)
    assert (tab.text(), tab.drawn_peak()) == before
    assert "Live tensors" in tab.text(".side")


def test_the_axis_leaves_out_the_teardown_until_it_is_asked_for(tab, shop):
    script = Script(**{"layer.allocator": "on"}).do("wait", 10**9).train().do("wait", 9 * 10**9)
    recording = script.do("free", BASE).record(shop.folder / "teardown", start_ns=10**18)
    page = page_of(shop, recording)

    def seconds_in_the_middle(fragment):
        tab.open(page, fragment)
        tab.page.mouse.move(*tab.point(0.5, 0.5))
        expect(tab.page.locator(".tooltip")).to_be_visible()
        return float(re.match(r"[\d.]+", tab.text(".tooltip"))[0])

    assert (
        seconds_in_the_middle("view=timeline") < 1.1 < seconds_in_the_middle("view=timeline&at=end")
    )


def test_the_table_and_the_flame_graph_follow_the_moment(tab, shop, leak):
    tab.open(leak, "view=live")
    assert live_rows(tab) == holders(shop, "leak", "oom")
    tab.page.mouse.click(*tab.point(0.7, 0.5, ".strip"))
    at = tab.link("at")
    tab.settle()
    assert live_rows(tab) == holders(shop, "leak", at)
    total = tab.text(".flow > .flow h2")

    tab.click("Blocks")
    counts = [int(row[2]) for row in tab.rows()]
    assert counts == sorted(counts, reverse=True) != sorted(counts)
    tab.click("Flame graph")
    assert total in tab.text()
    tab.page.get_by_role("button", name="train_step train.py:100").click()
    tab.settle()
    assert "_init_group" in tab.text() and "compute_loss" not in tab.text()

    tab.press("5")
    tab.press("/", *"train.py:88")
    assert [row[0] for row in tab.rows()] == ["train.py:88 in compute_loss"]
    tab.page.locator("tbody tr").focus()
    tab.press("Enter")
    assert "never, in this recording" in tab.text(".inspector")
    tab.press("Escape")
    expect(tab.page.locator(".inspector")).to_be_hidden()


def test_a_block_of_backward_shows_its_forward_line(tab, leak):
    tab.open(leak, "view=live&group=block&at=step:3&search=gradients")
    tab.page.locator("tbody tr").first.click()
    tab.settle()
    assert re.search(r"Gradients.*Backward0 Forward line.* model\.py:\d+", tab.text(".inspector"))


def test_a_click_on_a_lifetime_tells_its_size_and_stack(tab, shop):
    script = Script().at("a.py", 1).segment(BASE, 100 * MIB).do("alloc", BASE, 30 * MIB)
    script.do("label", BASE, "head.weight", "[10, 64]", "float32")
    script.at("b.py", 2).do("alloc", BASE + 30 * MIB, 70 * MIB).do("wait", 10**9).do("step")
    folder = script.record(shop.folder / "two", start_ns=10**18)
    tab.open(page_of(shop, folder), "view=allocations")
    for down, words in ((0.3, r"70.00 MiB.*b\.py:2"), (0.8, r"30.00 MiB.*a\.py:1")):
        tab.page.mouse.click(*tab.point(0.5, down))
        expect(tab.page.locator(".inspector")).to_have_text(re.compile(words))
    facts = "Tensor head.weight Shape [10, 64] Type float32 Module head"
    assert facts in tab.text(".inspector")
    tab.press("e", "ArrowUp")
    assert tab.text(".inspector h2") == "70.00 MiB"


def test_without_an_allocator_the_drivers_allocations_stand_in(tab, shop):
    script = Script().at("a.py", 1).do("driver_alloc", BASE, 30 * MIB)
    script.at("b.py", 2).do("driver_alloc", 2**63 + 1, 70 * MIB).do("driver_free", BASE)
    folder = script.record(shop.folder / "driver")
    tab.open(page_of(shop, folder), "view=timeline")
    assert tab.drawn_peak() == 100 * MIB
    tab.click("Live memory")
    assert tab.text(".flow > .flow h2") == "100.0 MiB in 2 blocks"
    tab.click("End")
    assert [row[0] for row in tab.rows()] == ["b.py:2 in main"]
    tab.click("Segments")
    assert "Not measured" in tab.text()


def test_segments_show_holes_and_pins_as_the_verb_does(tab, shop):
    path = sample(shop, "pieces", "--scenario fragmentation --steps 3")
    address = page_of(shop, path)
    for at in ("oom", "step:2"):
        report = shop.report_json("segments", path, "--at", at)
        (device,) = report["devices"]
        tab.open(address, f"view=segments&at={at}")
        assert tab.tile("Largest hole") == size(device["largest_hole_bytes"])
        assert tab.tile("Reserved") == size(device["reserved_bytes"])
        assert f"{size(device['pinned_free_bytes'])} pinned" in tab.text(".tiles")
        pin = device["pins"][0]
        assert f":{pin['site']['line']} in" in tab.rows()[0][0]
        assert tab.rows()[0][3] == size(pin["free_bytes"])
        assert ("Failed request" in tab.text()) == (at == "oom")


def test_many_ranks_make_a_heat_map_with_the_first_failure_on_top(tab, shop):
    for rank in range(20):
        script = Script(rank=rank, world_size=20).train()
        (script.run_out() if rank == 13 else script).record(
            shop.folder / "many", status=int(rank == 13)
        )
    tab.open(page_of(shop, "many"), "view=ranks")
    assert tab.text("h1").startswith("Rank 13")
    assert len(tab.rows()) == 20
    assert tab.rows()[0][:3] == ["rank 13", "node1", "Failed first"]
    assert "holds the detail of only" in tab.text()
    tab.page.mouse.click(*tab.point(0.5, (6 + 13.5 * 20) / (20 * 20 + 34), ".heat-map"))
    assert (tab.link("view"), tab.link("process")) == ("timeline", "13")


def test_names_stay_text(tab, shop):
    name = "</script><img src=x onerror=alert(1)>\"'&amp;\x1b[31m\u202e\udcff{{script}}"
    shown = "</script><img src=x onerror=alert(1)>\"'&amp;\\x1b[31m\\u202e\ufffd{{script}}"
    script = Script(host=name).do("device_fact", "device.name", name).do("phase", name)
    folder = script.train(name, name).run_out(name, name).record(shop.folder / "odd", status=1)
    tab.open(page_of(shop, folder))
    for view in VIEWS:
        tab.click(view)
        if view in ("Verdict", "Segments", "Live memory", "Steps"):
            assert shown in tab.text(), view
        if view == "Live memory":
            tab.page.locator("tbody tr").first.click()
            expect(tab.page.locator(".inspector .stack")).to_contain_text(shown)
            expect(tab.page.locator(".inspector .facts")).to_contain_text(f"Your phase{shown}")
        assert not re.search("[\x1b\u202e]", tab.text("body"))
        assert tab.page.locator("img").count() == 0


def test_each_gpu_opens_on_its_own_moment_with_the_users_phases_and_marks(tab, shop):
    script = Script().on_two_gpus(mark="<i>loaded</i>")
    tab.open(page_of(shop, script.record(shop.folder / "pair", status=1, start_ns=10**18)))
    tab.click("Live memory")
    assert live_rows(tab) == [("train.py:2", "3", "30.00 MiB")]
    tab.page.get_by_label("GPU").select_option("0")
    tab.settle()
    assert live_rows(tab) == [("load.py:9", "1", "30.00 MiB")]
    tab.click("Timeline")
    tab.press("m")
    assert tab.text("output") == "2.000 s, in step 1, “<i>loaded</i>”, warm-up"
    chart = tab.page.locator(".main-chart").bounding_box()
    tab.page.mouse.move(chart["x"] + (chart["width"] + 66 - 12) / 2, chart["y"] + 12)
    expect(tab.page.locator(".tooltip")).to_contain_text("warm-upMark: <i>loaded</i>")
    tab.click("Steps")
    assert "2 GPUs together" in tab.text()
    assert tab.page.get_by_label("GPU").count() == 0


def test_a_path_from_windows_is_shortened_as_in_text(tab, shop):
    folder = Script().train("C:\\runs\\x1\\fit.py").record(shop.folder / "windows")
    tab.open(page_of(shop, folder), "view=live")
    assert [row[0] for row in tab.rows()] == ["fit.py:3 in main", "fit.py:2 in main"]


def test_it_works_in_a_sandboxed_frame_and_in_the_dark(tab, shop, leak):
    inner = html.escape((shop.folder / leak.rsplit("/")[-1]).read_text())
    outer = shop.folder / "notebook.htm"
    outer.write_text(
        f'<iframe sandbox="allow-scripts" width=900 height=600 srcdoc="{inner}"></iframe>'
    )
    tab.page.emulate_media(color_scheme="dark")
    tab.page.goto(outer.as_uri())
    frame = tab.page.frame_locator("iframe")
    expect(frame.locator("body")).to_have_css("color-scheme", "dark")
    frame.get_by_role("button", name="Light").click()
    expect(frame.locator("body")).to_have_css("color-scheme", "light")
    frame.get_by_role("button", name="Live memory", exact=True).click()
    expect(frame.locator("tbody tr").first).to_contain_text("train.py:88")


@pytest.mark.skipif(not DATA.is_dir(), reason=f"{DATA} is missing")
@pytest.mark.parametrize(
    ("name", "view", "words"),
    [
        ("torch-snapshots/complete_trace_tiny.pickle", "Live memory", "blocks"),
        ("torch-snapshots/private_pools_vllm.pickle", "Timeline", "One moment only"),
        ("nvidia-smi/smi_v100s.csv", "Segments", "Not measured"),
        ("stormlog/killed/sigkill_with_phases", "Timeline", "No GPU memory was recorded"),
    ],
)
def test_other_tools_files_show_what_they_cannot_tell(tab, shop, name, view, words):
    tab.open(page_of(shop, DATA / name))
    assert tab.text("h1") == shop.report_json(DATA / name)["verdict"]["summary"]
    for key, each in enumerate(VIEWS, 1):
        tab.press(str(key))
        text = tab.text()
        assert not re.search(r"NaN|undefined|\bnull\b|Infinity|EiB", text), each
        assert each != view or words in text


def test_a_merged_page_says_so_and_shows_only_exact_moments(tab, shop, long_run):
    tab.open(page_of(shop, long_run), "view=timeline")
    assert "Detail was merged to fit" in tab.text()
    (device,) = shop.report_json("top", long_run)["devices"]
    assert tab.drawn_peak() == device["allocated_bytes"]
    tab.page.evaluate("location.hash = 'view=live&at=300.5'")
    expect(tab.page.locator(".moment-card")).to_contain_text("nearest moment")
    tab.press(".")
    expect(tab.page).not_to_have_url(re.compile(r"at=300\.5$"))
    at = tab.link("at")
    assert live_rows(tab) == holders(shop, long_run, at)


def test_serve_fetches_detail_for_a_zoom_and_for_any_moment(tab, shop, long_run):
    with serve(shop, long_run) as server:
        tab.open(server["url"], "view=allocations&at=300.5")
        assert "Detail was merged to fit" in tab.text()
        zoom = "for (let i = 0; i < 9; ++i) dispatchEvent(new KeyboardEvent('keydown', {key: 'w'}))"
        before = len(tab.requests)
        tab.page.evaluate(zoom)
        tab.settle()
        assert "merged" not in tab.text()
        assert len([url for url in tab.requests[before:] if "/detail" in url]) == 1
        tab.page.evaluate("location.hash = 'view=live&at=77.7'")
        expect(tab.page.locator("output")).to_contain_text("1:17.700")
        tab.settle()
        assert live_rows(tab) == holders(shop, long_run, "77.7")
        tab.page.goto("about:blank")


def test_serve_follows_a_running_job_to_its_failure(tab, shop):
    root = shop.folder / "running"
    with live_job(root) as do:
        do("fact", "host", "node1")
        do("frame", "train.py", 7, "main")
        do("segment", BASE, 100 * MIB)
        do("alloc", BASE, 10 * MIB)
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while '"running"' not in shop.report("info", "--json", root, status=None):
            assert time.monotonic() < deadline
        with serve(shop, root) as server:
            tab.open(server["url"], "view=live&search=train")
            expect(tab.page.locator(".masthead")).to_contain_text("running")
            expect(tab.page.locator("main")).to_contain_text("10.00 MiB in 1 block")
            do("alloc", BASE + 10 * MIB, 25 * MIB)
            expect(tab.page.locator("main")).to_contain_text("35.00 MiB in 2 blocks")
            do("oom", 900 * MIB, 0)
            do("exit", 1)
            expect(tab.page.locator(".masthead")).not_to_contain_text("running")
            tab.click("Verdict")
            assert tab.text("h1").startswith("Out of memory")
            tab.page.goto("about:blank")
