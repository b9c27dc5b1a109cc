#include "shim/torch/watchdog.h"

#include <algorithm>
#include <atomic>
#include <cerrno>

#include "common/notice.h"
#include "common/settings.h"
#include "common/text.h"
#include "recorder/fact_names.h"
#include "recorder/writer.h"
#include "shim/cuda/captures.h"
#include "shim/cuda/devices.h"
#include "shim/origin.h"
#include "shim/torch/abi.h"
#include "shim/torch/allocator_events.h"
#include "shim/torch/real.h"

namespace vramshim::shim::torch {
namespace {

constexpr size_t kMaxDevices = 64;
// Less free cache than this share of what is reserved is not worth a stall.
constexpr uint64_t kLeastShare = 20;
constexpr uint64_t kLongestPause = 1024;

// A c10::cuda::CUDAStream, which travels in two registers.
struct Stream {
  uint64_t words[2];
};

struct Torch {
  void* allocator;
  // Later versions take a pool, and zeros are the default one. Earlier ones ignore them.
  void (*empty_cache)(void* allocator, uint64_t, uint64_t);
  Stream (*current_stream)(int8_t device);
  CUstream (*handle_of)(const Stream* stream);
};
constinit Torch torch = {};
constinit std::atomic<bool> is_armed = false;
constinit std::atomic<int64_t> reserved[kMaxDevices] = {};

// In optimizer calls. A job that needs its cache takes it straight back, so each release that
// follows closely on the last doubles the pause before the next.
constinit std::atomic<uint64_t> calls = 0;
constinit std::atomic<uint64_t> next_call = 0;
constinit std::atomic<uint64_t> pause = 0;
constinit std::atomic<uint64_t> releases = 0;
constinit std::atomic<uint64_t> released_bytes = 0;

uint64_t ThresholdOf(uint8_t device) {
  const WatchdogLevel& level = GetSettings().watchdog;
  if (level.percent == 0) return level.bytes;
  static constinit std::atomic<size_t> totals[kMaxDevices] = {};
  if (size_t total = 0;
      totals[device] == 0 && cuda::Ask("cuDeviceTotalMem_v2", &total, CUdevice{device})) {
    totals[device] = total;
  }
  return totals[device] == 0 ? UINT64_MAX : totals[device] / 100 * level.percent;
}

bool IsPastThreshold(uint8_t device) {
  const int64_t held = reserved[device];
  const int64_t allocated = AllocatedBytes(device);
  return held > 0 && allocated >= 0 && held - allocated >= held / int64_t{kLeastShare} &&
         static_cast<uint64_t>(held) >= ThresholdOf(device);
}

// In case the capture began where the driver's hooks do not see.
bool CapturesOnCurrentStream() {
  const Stream stream = torch.current_stream(-1);
  return cuda::IsCapturing({}, torch.handle_of(&stream));
}

void Release(const bool (&is_past)[kMaxDevices]) {
  int64_t before[kMaxDevices];
  std::ranges::copy(reserved, before);
  torch.empty_cache(torch.allocator, 0, 0);
  for (uint8_t device = 0; device < kMaxDevices; ++device) {
    const int64_t after = reserved[device];
    if (!is_past[device] && after >= before[device]) continue;
    recorder::Write(
        CaptureOrigin(device),
        format::CacheRelease{static_cast<uint64_t>(before[device]), static_cast<uint64_t>(after)});
    released_bytes += std::max<int64_t>(before[device] - after, 0);
  }
  recorder::WriteFact(fact::kWatchdogReleases, Decimal(++releases).view());
  recorder::WriteFact(fact::kWatchdogReleasedBytes, Decimal(released_bytes).view());
}

void Check() {
  const uint64_t call = ++calls;
  uint64_t due = next_call;
  if (call < due) return;
  bool is_past[kMaxDevices];
  for (uint8_t device = 0; device < kMaxDevices; ++device)
    is_past[device] = IsPastThreshold(device);
  // An optimizer may be called from a hook in backward, on a thread of the engine's.
  if (std::ranges::count(is_past, true) == 0 ||
      (CaptureOrigin(format::kNoDevice).flags & format::kInBackward) != 0 ||
      CapturesOnCurrentStream() || !next_call.compare_exchange_strong(due, UINT64_MAX)) {
    return;
  }
  // Should PyTorch throw, `next_call` stays out of reach, and that was the last time.
  if (!cuda::HoldOffCaptures()) {
    next_call = due;
    return;
  }
  Release(is_past);
  cuda::AllowCaptures();
  pause = call - due < pause ? std::min(2 * pause, kLongestPause) : 2;
  next_call = call + pause;
}

}  // namespace

void ArmWatchdog(void* allocator, void* empty_cache) {
  torch.allocator = allocator;
  torch.empty_cache = reinterpret_cast<decltype(torch.empty_cache)>(empty_cache);
  is_armed = GetSettings().watchdog.is_on() && empty_cache != nullptr &&
             Find(torch.current_stream, kC10Cuda, "_ZN3c104cuda20getCurrentCUDAStreamEa") &&
             Find(torch.handle_of, kC10Cuda, "_ZNK3c104cuda10CUDAStream6streamEv");
}

void DescribeWatchdog(bool has_phases) {
  if (!GetSettings().watchdog.is_on()) return;
  const std::string_view state =
      !is_armed     ? "It knows no way to release the cache of this PyTorch or this allocator."
      : !has_phases ? "It acts at the end of a step, and steps are not recorded."
                    : fact::kLayerOn;
  recorder::WriteFact(fact::kWatchdog, state);
  static constinit std::atomic<bool> has_warned = false;
  if (state != fact::kLayerOn && !has_warned.exchange(true)) {
    Say(Join({"VRAMSHIM_WATCHDOG has no effect. ", state}).view());
  }
}

void NoteReserved(uint8_t device, int64_t change) {
  if (device < kMaxDevices) reserved[device].fetch_add(change, std::memory_order_relaxed);
}

bool WatchdogIsArmed() { return is_armed.load(std::memory_order_acquire); }

void WatchdogAfterOptimizerCall() {
  if (!recorder::Active()) return;
  const int saved_errno = errno;
  Check();
  errno = saved_errno;
}

}  // namespace vramshim::shim::torch
