"""Seeded programs of allocations, each with two setups to run it under."""

import itertools
import random

from harness import MIB, SimulatedGpu

CONFS = (
    "expandable_segments:True",
    "max_split_size_mb:32",
    "max_split_size_mb:128",
    "roundup_power2_divisions:4",
    "roundup_power2_divisions:[16:8,64:2,>:4]",
    "max_split_size_mb:64,roundup_power2_divisions:8",
)


class Workload:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.operations = []
        self.names = itertools.count()
        self.live = {}
        self.peak = 0
        self.streams = self.random.random() < 0.3
        self.empties_cache = self.random.random() < 0.3
        self.has_library = self.random.random() < 0.3

    def size(self, most_mib):
        """Evenly spread over the orders of magnitude from a KiB."""
        return int(1024 * (most_mib * 1024) ** self.random.random() ** 0.4)

    def hold(self, size):
        name = next(self.names)
        self.live[name] = size
        self.peak = max(self.peak, sum(self.live.values()))
        return name

    def allocate(self, size, may_cross_streams=True):
        name = self.hold(size)
        crosses = self.streams and may_cross_streams and self.random.random() < 0.2
        stream = self.random.randrange(2) if crosses else 0
        self.operations.append(("allocate", name, size, stream))
        if crosses:
            self.operations.append(("use_on", name, 1 - stream))
        return name

    def free(self, name, operation="free"):
        del self.live[name]
        self.operations.append((operation, name))

    def between_steps(self):
        if self.empties_cache and self.random.random() < 0.3:
            self.operations.append(("empty_cache",))
        if self.has_library and self.random.random() < 0.3:
            size = self.random.randint(1, 24) * 2 * MIB
            name = self.hold(size)
            self.operations.append(("library_allocate", name, size))
            if self.random.random() < 0.5:
                self.free(name, "library_free")

    def training(self):
        """Activations of a length that varies, and a little that is kept from each step."""
        widths = [self.size(120) for _ in range(self.random.randint(6, 14))]
        for width in widths:
            self.allocate(width // 4 + 1)
        for step in range(8):
            scale = self.random.uniform(0.5, 1) * (1 + step / 8)
            saved = []
            for width in widths:
                scratch = self.allocate(int(width * scale * 2))
                saved.append(self.allocate(int(width * scale)))
                self.free(scratch)
            self.allocate(self.size(12))
            for name in reversed(saved):
                gradient = self.allocate(self.live[name])
                self.free(name)
                self.free(gradient)
            self.between_steps()

    def serving(self):
        """Requests of all sizes, which end in any order."""
        running = []
        for turn in range(200):
            running.append(self.allocate(self.size(60 + turn)))
            if len(running) > 24:
                self.free(running.pop(self.random.randrange(len(running))))
            if turn % 25 == 24:
                self.between_steps()

    def phases(self):
        """Large buffers come and go, and smaller tensors settle in what they leave."""
        for phase in range(1, 7):
            sizes = [self.random.randint(30, 90) * phase * MIB // 2 for _ in range(4)]
            for name in [self.allocate(size) for size in sizes]:
                self.free(name)
            settled = [self.allocate(self.size(30)) for _ in range(24)]
            for name in self.random.sample(settled, 20):
                self.free(name)
            self.between_steps()

    def graph(self):
        self.operations.append(("begin_capture",))
        names = [self.allocate(self.size(40), may_cross_streams=False) for _ in range(6)]
        for name in names:
            self.free(name)
        self.operations.append(("end_capture",))
        if self.random.random() < 0.5:
            self.operations.append(("drop_graph",))


def make_case(seed):
    workload = Workload(seed)
    choose = workload.random
    if choose.random() < 0.15:
        workload.graph()
    (workload.training, workload.serving, workload.phases)[seed % 3]()

    room = int(workload.peak * choose.uniform(1.05, 1.35))
    capacity = room + SimulatedGpu().context_bytes
    confs = ["", *CONFS]
    if choose.random() < 0.2:
        capacity *= 2
        workload.operations.insert(0, ("cap", room / capacity))
        confs += ["garbage_collection_threshold:0.6", "garbage_collection_threshold:0.8"] * 2
    first = {"conf": "" if choose.random() < 0.6 else choose.choice(confs), "capacity": capacity}
    second = dict(first)
    if choose.random() < 0.2:
        second["capacity"] = int(capacity * choose.uniform(0.8, 1.3))
    else:
        second["conf"] = choose.choice([conf for conf in confs if conf != first["conf"]])
    return {
        "operations": workload.operations,
        "event_polls": choose.randrange(4),
        "first": first,
        "second": second,
    }
