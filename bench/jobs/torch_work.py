"""Does PyTorch work on request, and answers with the CPU time that it took.

Usage: torch_work.py plain|python|defaults, which is how PyTorch's own recorder is set.
Each line of input is "pairs DEPTH COUNT", "steps COUNT", "hold COUNT" or "dump PATH".
"""

import gc
import json
import os
import sys
import time
import traceback
from pathlib import Path

import torch

OPTIONS: dict[str, dict[str, object]] = {
    "plain": {"enabled": None},
    "python": {"stacks": "python"},
    "defaults": {},
}


def pairs(depth: int, count: int) -> None:
    """Allocates and frees with `depth` Python frames on the stack."""
    if sum(1 for _ in traceback.walk_stack(sys._getframe())) < depth:
        pairs(depth, count)
        return
    device, empty = torch.device("cuda", 0), torch.empty
    for _ in range(count):
        tensor = empty(1024, device=device)
        del tensor


class Training:
    def __init__(self) -> None:
        layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
        self.model = torch.nn.TransformerEncoder(layer, 4).cuda()
        self.optimizer = torch.optim.AdamW(self.model.parameters())

    def steps(self, count: int) -> None:
        for _ in range(count):
            self.model(torch.empty(8, 128, 256, device="cuda")).sum().backward()
            self.optimizer.step()
            self.optimizer.zero_grad()


def background_seconds() -> float:
    """The CPU time of the shim's own threads."""
    tasks = Path("/proc/self/task").iterdir()
    ours = [task for task in tasks if (task / "comm").read_text().startswith("vramshim")]
    return sum(int((task / "schedstat").read_text().split()[0]) for task in ours) / 1e9


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def main(recorder: str) -> None:
    memory = torch.cuda.memory
    training, held = Training(), []
    gc.disable()
    # Cores differ in what else they carry, so all contenders use one. The shim's threads may move.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    for line in sys.stdin:
        verb, *words = line.split()
        if verb != "dump":
            # Starts afresh, so that the peer is not slowed by a history that grows without end.
            memory._record_memory_history(enabled=None)
            memory._record_memory_history(**OPTIONS[recorder])
        start, background = time.process_time(), background_seconds()
        if verb == "pairs":
            pairs(int(words[0]), int(words[1]))
        elif verb == "steps":
            training.steps(int(words[0]))
        elif verb == "hold":
            held += [torch.empty(1, device="cuda") for _ in range(int(words[0]))]
            pairs(1, 500_000)
        elif verb == "dump":
            memory._dump_snapshot(words[0])
        time.sleep(0.02)  # The kernel brings a thread's time up to date when it stops.
        background = background_seconds() - background
        answer = {"job": time.process_time() - start - background, "background": background}
        print(json.dumps({**answer, "resident": resident_bytes()}), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
