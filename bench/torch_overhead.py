"""What the shim adds to PyTorch, beside what PyTorch's own recorder adds."""

import statistics
from collections.abc import Iterator
from functools import partial

from bench.frame import Bench, Row, at_most, duration, size
from bench.frame.torch_worker import TorchWorker

PEERS = {"python": '`stacks="python"`', "defaults": "its defaults"}
# Where a process's memory happens to lie changes its speed, so each setting gets several.
COPIES = 3
PAIRS = 20_000
STEPS = 10

Workers = dict[str, list[TorchWorker]]


def compare(
    bench: Bench, workers: Workers, name: str, request: str, count: int, limits: dict[str, float]
) -> Iterator[Row]:
    contenders = {
        f"{recorder} {copy}": partial(worker.ask, f"{request} {count}")
        for recorder, group in workers.items()
        for copy, worker in enumerate(group)
    }
    samples = bench.interleave(contenders, rounds=3 * bench.rounds)

    def cost(recorder: str) -> float:
        # Noise only ever adds, and the lower quartile still spans several roll-overs.
        runs = (samples[f"{recorder} {copy}"] for copy in range(COPIES))
        quartiles = (statistics.quantiles(sample["job"] for sample in run)[0] for run in runs)
        return statistics.median(quartiles) / count

    plain = cost("plain")
    added = cost("shim") - plain
    background = statistics.mean(sample["background"] for sample in samples["shim 0"]) / count
    note = (
        f"{duration(plain)} with neither; twins differ by {duration(abs(cost('twin') - plain))}; "
        f"{duration(background)} in the background"
    )
    for peer, limit in limits.items():
        theirs = cost(peer) - plain
        peer_text = f"{duration(theirs)} for PyTorch's recorder with {PEERS[peer]}"
        yield Row(name, duration(added), peer_text, at_most(added / theirs, limit), note)
        note = ""


def measure(bench: Bench) -> Iterator[Row]:
    settings = {"plain": "plain", "twin": "plain", "shim": "shim", **{peer: peer for peer in PEERS}}
    workers = {
        name: [TorchWorker(bench.folder / f"{name}{copy}", recorder) for copy in range(COPIES)]
        for name, recorder in settings.items()
    }
    everyone = [worker for group in workers.values() for worker in group]
    try:
        for worker in everyone:
            worker.ask("steps 3")
        for depth in (5, 40):
            name = f"Added to `torch.empty` + `del`, Python depth {depth}"
            limits = {"python": 1 / 3, "defaults": 1 / 6}
            yield from compare(bench, workers, name, f"pairs {depth}", PAIRS, limits)
        name = "Added to a transformer step, phases on"
        yield from compare(bench, workers, name, "steps", STEPS, {"defaults": 1 / 3})

        plain, twin, shim = (
            workers[name][0].ask("hold 100000")["resident"] for name in ("plain", "twin", "shim")
        )
        yield Row(
            "Shim's resident memory, 100,000 live blocks",
            size(shim - plain),
            judgement=at_most((shim - plain) / 2**20, 32, " MiB"),
            note=f"mapped segments included; twins differ by {size(abs(twin - plain))}",
        )
    finally:
        for worker in everyone:
            worker.close()
