#include "shim/cuda/captures.h"

#include <atomic>
#include <cstdint>

#include "recorder/threads.h"
#include "shim/cuda/events.h"

namespace vramshim::shim::cuda {
namespace {

// An exception from PyTorch can skip AllowCaptures.
constexpr uint64_t kLongestHold = 60 * recorder::kSecond;

constinit std::atomic<int64_t> captures = 0;
constinit std::atomic<uint64_t> held_until_ns = 0;
constinit recorder::Bell allowed;

}  // namespace

PendingCapture BeginCapture(const Call& /*call*/, CUstream stream) {
  ++captures;
  for (uint32_t rings = allowed.rings(); held_until_ns > recorder::internal::Now();
       rings = allowed.rings()) {
    allowed.Wait(rings, recorder::kSecond);
  }
  return {stream};
}

void PendingCapture::Finish(const Call& call) const {
  if (!call.succeeded()) --captures;
  NoteCallOn(call, stream);
}

void EndCapture(const Call& call, CUstream stream) {
  // After any other error it may go on, and counting one too many does no harm.
  if (call.succeeded() || call.result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
      call.result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED) {
    --captures;
  }
  NoteCallOn(call, stream);
}

bool HoldOffCaptures() {
  held_until_ns = recorder::internal::Now() + kLongestHold;
  if (captures == 0) return true;
  AllowCaptures();
  return false;
}

void AllowCaptures() {
  held_until_ns = 0;
  allowed.Ring();
}

}  // namespace vramshim::shim::cuda
