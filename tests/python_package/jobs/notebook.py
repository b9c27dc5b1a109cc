"""Runs cells in the kernel named vramshim, and prints what each shows."""

import json
import sys

from jupyter_client.manager import KernelManager

CELLS = {
    "report": f"import json, os, vramshim\nreport = vramshim.load({sys.argv[1]!r})\nreport",
    "findings": "report.findings.to_pandas()",
    "frames": """
events = report.events(step=2).to_pandas()
print(json.dumps({
    "forward_peaks": report.steps().to_pandas()["phases.forward.peak_bytes"].tolist(),
    "address_type": str(events["address"].dtype),
    "columns": list(events.columns),
}))""",
    "profile": """
from ctypes import CDLL, byref, c_size_t, c_void_p
cuda, context, address = CDLL("libcuda.so.1"), c_void_p(), c_void_p()
with vramshim.profile() as usage:
    cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(byref(context), 0), cuda.cuCtxSetCurrent(context)
    cuda.cuMemAlloc_v2(byref(address), c_size_t(8 << 20))
usage""",
    "own": 'vramshim.load().summary["processes"][0]["pid"] == os.getpid()',
}


def run(client, code):
    shown = {}

    def note(message):
        content = message["content"]
        if message["msg_type"] == "execute_result":
            shown.update(content["data"])
        elif message["msg_type"] == "stream":
            shown[content["name"]] = shown.get(content["name"], "") + content["text"]

    reply = client.execute_interactive(code, output_hook=note, timeout=240)["content"]
    assert reply["status"] == "ok", "\n".join(reply["traceback"])
    return shown


manager = KernelManager(kernel_name="vramshim", ip="127.0.0.1")
manager.start_kernel()
try:
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(timeout=240)
    print(json.dumps({name: run(client, code) for name, code in CELLS.items()}))
    client.stop_channels()
finally:
    manager.shutdown_kernel(now=True)
