"""The simulated GPU, as the variables that put a process on it."""

from dataclasses import dataclass
from pathlib import Path

from harness.environments import Environment
from harness.paths import SIMULATOR, built
from harness.stubs import stubs_for

MIB = 1 << 20
GIB = 1 << 30


@dataclass(frozen=True)
class SimulatedGpu:
    capacity: int = 16 * GIB
    devices: int = 1
    context_bytes: int = 300 * MIB
    event_polls: int = 0  # How many times a recorded event answers "not ready".
    init_error: int = 0  # What cuInit returns.
    real_runtime: bool = False  # Double only the driver and NVML, under NVIDIA's own libraries.
    cupti: bool = False  # Add CUPTI, and a driver that honours CUDA_INJECTION64_PATH.

    def variables(self, state: Path, environment: Environment | None = None) -> dict[str, str]:
        """Processes that are given the same `state` folder share the devices and the ledger."""
        state.mkdir(parents=True, exist_ok=True)
        libraries = [built(SIMULATOR / "driver")]
        if self.cupti:
            libraries.insert(0, built(SIMULATOR / "cupti"))
        if not self.real_runtime:
            libraries.append(built(SIMULATOR / "runtime"))
            if environment is not None:
                libraries.append(stubs_for(environment))
        return {
            "LD_AUDIT": str(built(SIMULATOR / "redirect.so")),
            "GPUSIM_LIBRARY_PATH": ":".join(map(str, libraries)),
            "GPUSIM_DIR": str(state.resolve()),
            "GPUSIM_CAPACITY": str(self.capacity),
            "GPUSIM_DEVICES": str(self.devices),
            "GPUSIM_CONTEXT_BYTES": str(self.context_bytes),
            "GPUSIM_EVENT_POLLS": str(self.event_polls),
            "GPUSIM_INIT_ERROR": str(self.init_error),
            # Otherwise the NVRTC stub's empty kernels would reach the user's real cache.
            "USE_PYTORCH_KERNEL_CACHE": "0",
        }
