// Keeps the sampler out of NVML while the job forks or exits. A child would inherit a held lock,
// and an exit would tear the library down under it.
#pragma once

namespace vramshim::shim {

// Handlers run newest first, and ours must run before NVML's own. So call this both before and
// after starting NVML, outside the gate.
void GuardForkAndExit();

// Held by the sampler's thread around its calls. Once the process is exiting, it never opens.
class NvmlGate {
 public:
  NvmlGate();
  NvmlGate(const NvmlGate&) = delete;
  NvmlGate& operator=(const NvmlGate&) = delete;
  ~NvmlGate();
};

}  // namespace vramshim::shim
