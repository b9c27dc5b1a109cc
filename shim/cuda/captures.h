// Keeps count of stream captures, so that the watchdog never frees memory during one.
#pragma once

#include <cuda.h>

#include "shim/cuda/call.h"

namespace vramshim::shim::cuda {

struct PendingCapture {
  CUstream stream;
  void Finish(const Call& call) const;
};
PendingCapture BeginCapture(const Call& call, CUstream stream);
void EndCapture(const Call& call, CUstream stream);

// False if any thread is capturing. After true, a capture that begins waits for AllowCaptures,
// for a bounded time.
bool HoldOffCaptures();
void AllowCaptures();

}  // namespace vramshim::shim::cuda
