"""How a job gives its own account, which a profiler's output cannot get mixed into."""

import json
import os
import sys


def tell(**facts):
    with open(f"told-{os.environ.get('RANK', '0')}.json", "w") as file:
        json.dump({"pid": os.getpid(), **facts}, file)
    print(json.dumps(facts), flush=True)  # For the log.


def pytorchs_peaks():
    cuda = sys.modules["torch"].cuda
    return {
        "peak_allocated_bytes": cuda.max_memory_allocated(),
        "peak_reserved_bytes": cuda.max_memory_reserved(),
    }
