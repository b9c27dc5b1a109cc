"""What the tests of real launchers share."""

import socket
from pathlib import Path

from harness.paths import CMAKE_BUILD, built

JOBS = Path(__file__).parent / "jobs"


def on_loopback() -> dict[str, str]:
    """For a launcher that runs under vramshim-run, which adds the shim to this."""
    preload = built(CMAKE_BUILD / "tests" / "ranks" / "libloopback.so")
    return {"LD_PRELOAD": str(preload), "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


def line_of(script: str, name: str) -> int:
    lines = (JOBS / script).read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"# site: {name}"))
    return number
