#include "shim/cuda/events.h"

#include <cuda.h>

#include "recorder/definitions.h"
#include "recorder/recorder.h"
#include "shim/cuda/devices.h"
#include "shim/origin.h"
#include "shim/system/sampler.h"
#include "shim/system/session.h"

namespace vramshim::shim::cuda {

constinit thread_local ThreadState this_thread = {};

recorder::Origin DriverOrigin(uint8_t device) {
  recorder::Origin origin = CaptureNativeOrigin(device);
  if (this_thread.is_in_runtime_hook) origin.flags |= format::kNested;
  return origin;
}

bool ShouldRecordFailure(int error, uint8_t device) {
  return (error == CUDA_ERROR_OUT_OF_MEMORY || recorder::Active()) && RecordUseOf(device);
}

void RecordFailure(const recorder::Origin& origin, uint64_t size, format::Family family,
                   int error) {
  recorder::Write(origin, format::DriverFailure{size, static_cast<uint64_t>(family),
                                                static_cast<uint64_t>(error)});
  if (error != CUDA_ERROR_OUT_OF_MEMORY) return;
  if (framework_announces_ooms.load(std::memory_order_relaxed)) {
    SampleNow();
    recorder::Flush();
  } else {
    AnnounceOom();
  }
}

void RecordCall(const recorder::Origin& origin, std::string_view function, uint64_t address,
                uint64_t size, int error) {
  recorder::Write(origin, format::DriverCall{recorder::InternString(function), address, size,
                                             static_cast<uint64_t>(error)});
}

}  // namespace vramshim::shim::cuda
