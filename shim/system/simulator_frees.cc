#include "shim/system/simulator_frees.h"

#include "shim/system/loader.h"

namespace vramshim::shim::internal {

void TellSimulatorOfFree(const void* block, uint64_t bytes) {
  // Only the simulator has this function. It returns whether it wants to be told again.
  using Function = bool(const void*, uint64_t);
  static constinit std::atomic<Function*> tell = nullptr;
  if (tell == nullptr) {
    tell = reinterpret_cast<Function*>(FindInLibrary("libcuda.so.1", "gpusimBlockFreed"));
  }
  Function* const found = tell;
  if (found == nullptr || !found(block, bytes)) may_be_dry_run = false;
}

}  // namespace vramshim::shim::internal
