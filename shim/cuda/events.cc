#include "shim/cuda/events.h"

#include <cuda.h>

#include "recorder/definitions.h"
#include "recorder/recorder.h"
#include "shim/cuda/devices.h"
#include "shim/origin.h"
#include "shim/system/sampler.h"
#include "shim/system/session.h"
#include "shim/tensorflow/hooks.h"

namespace vramshim::shim::cuda {

constinit thread_local ThreadState this_thread = {};

recorder::Origin OriginOf(const Call& call, uint8_t device) {
  recorder::Origin origin = CaptureNativeOrigin(device);
  if (call.is_runtime) {
    origin.flags |= format::kRuntimeOnly;
  } else if (this_thread.is_in_runtime_hook) {
    origin.flags |= format::kNested;
  }
  return origin;
}

bool ShouldRecordFailure(const Call& call, uint8_t device) {
  return (call.result == CUDA_ERROR_OUT_OF_MEMORY || recorder::Active()) && RecordUseOf(device);
}

void RecordFailure(const Call& call, const recorder::Origin& origin, uint64_t size,
                   format::Family family) {
  // It will ask for less, and records an OOM itself if that does not help.
  if (origin.device < format::kHostDevice && tensorflow::IsServingDevice()) {
    RecordCall(call, origin, 0, size);
    return;
  }
  recorder::Write(origin, format::DriverFailure{size, static_cast<uint64_t>(family),
                                                static_cast<uint64_t>(call.result)});
  if (call.result != CUDA_ERROR_OUT_OF_MEMORY) return;
  const bool on_host = origin.device == format::kHostDevice;
  if (!on_host && framework_announces_ooms.load(std::memory_order_relaxed)) {
    SampleNow();
    recorder::Flush();
  } else {
    AnnounceOom(on_host);
  }
}

void RecordCall(const Call& call, recorder::Origin origin, uint64_t address, uint64_t size) {
  origin.flags &= ~format::kRuntimeOnly;
  recorder::Write(origin, format::DriverCall{recorder::InternString(call.name), address, size,
                                             static_cast<uint64_t>(call.result)});
}

void RecordLackOfRoom(const Call& call, const recorder::Origin& origin) {
  if (call.result != CUDA_ERROR_OUT_OF_MEMORY || origin.device == format::kNoDevice) return;
  this_thread.saw_driver_call = true;  // A cudaMalloc above fails for this reason, and no other.
  recorder::Write(
      origin, format::DriverFailure{format::kUnknown, format::kUnknown, CUDA_ERROR_OUT_OF_MEMORY});
  AnnounceOom();
}

void NoteCallOn(const Call& call, const void* handle) {
  if (!recorder::Active()) return;
  const recorder::Origin origin = OriginOf(call, CurrentDevice());
  RecordCall(call, origin, KeyOf(handle));
  RecordLackOfRoom(call, origin);
}

}  // namespace vramshim::shim::cuda
