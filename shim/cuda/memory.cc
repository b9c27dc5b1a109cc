#include "shim/cuda/memory.h"

#include "shim/cuda/devices.h"
#include "shim/cuda/events.h"
#include "shim/cuda/gaps.h"
#include "shim/cuda/pools.h"

namespace vramshim::shim::cuda {

using format::Family;

void RecordAllocation(const Call& call, uint64_t key, const Allocation& allocation) {
  if (!call.is_runtime) this_thread.saw_driver_call = true;
  const uint8_t used_device =
      allocation.device == format::kHostDevice ? allocation.owner.device : allocation.device;
  if (key == 0 ? !ShouldRecordFailure(call, used_device) : !RecordUseOf(used_device)) return;

  const recorder::Origin origin = OriginOf(call, allocation.device);
  if (call.is_runtime) {
    RecordCall(call, origin, key & ~kArrayKeys, allocation.size);
    if (this_thread.saw_driver_call) return;
    // A failure is no gap: the runtime refuses some requests itself, and may get no context.
    if (key != 0) WriteGap(Gap::kRuntimeOnly);
  }
  // The driver takes back what pools hold idle when it runs short.
  if (allocation.family != Family::kPooled || !call.succeeded()) MeasurePools();
  if (!call.succeeded()) {
    RecordFailure(call, origin, allocation.size, allocation.family);
  } else if (key != 0) {
    allocations.Lock()->Add(origin, key, allocation);
    if (allocation.family == Family::kManaged) WriteGap(Gap::kManaged);
    if (allocation.family == Family::kArray) WriteGap(Gap::kArrays);
  }
}

void RecordOwned(const Call& call, uint64_t key, Family family, uint64_t size) {
  const Context owner{CurrentContext(), CurrentDevice()};
  const bool is_on_host = family == Family::kPinned || family == Family::kRegistered;
  RecordAllocation(call, key,
                   {.family = family,
                    .size = size,
                    .device = is_on_host ? format::kHostDevice : owner.device,
                    .owner = owner});
}

PendingFree::PendingFree(const Call& call, uint64_t key, bool is_captured) {
  if (!call.is_runtime) this_thread.saw_driver_call = true;
  if (key == 0 || !recorder::Active()) return;
  key_ = key;
  origin_ = OriginOf(call);
  if (is_captured) {
    origin_.flags |= format::kCaptured;
    return;
  }
  const auto live = allocations.Lock();
  known_ = live->Find(key);
  if (!known_) return;
  origin_.device = known_->device;
  // The driver's hook is expected to end what it began.
  is_committed_ = !call.is_runtime || known_->is_runtime_only;
  if (is_committed_) live->Free(origin_, key);
}

void PendingFree::Finish(const Call& call) {
  if (key_ == 0) return;
  if (known_ && is_committed_ && !call.succeeded()) {
    allocations.Lock()->Restore(origin_, key_, *known_);
  } else if (known_ && !is_committed_ && call.succeeded() && !this_thread.saw_driver_call) {
    WriteGap(Gap::kRuntimeOnly);
    const auto live = allocations.Lock();
    const std::optional<Allocation> now = live->Find(key_);
    if (now && now->serial == known_->serial) live->Free(origin_, key_);
  }
  if (call.is_runtime || !known_ || !call.succeeded()) {
    RecordCall(call, origin_, key_ & ~kArrayKeys, known_ ? known_->size : format::kUnknown);
  }
  // A free that is not stream-ordered may wait for the device.
  if (!call.name.ends_with("Async") && !call.is_runtime) MeasurePools();
}

void MemAlloc(const Call& call, CUdeviceptr* out, size_t size) {
  RecordOwned(call, OutputOf(call, out), Family::kLinear, size);
}

void MemAllocPitch(const Call& call, CUdeviceptr* out, size_t* pitch, size_t width, size_t height) {
  const uint64_t address = OutputOf(call, out);
  RecordOwned(call, address, Family::kPitched, Times(address != 0 ? *pitch : width, height));
}

void MemAllocManaged(const Call& call, CUdeviceptr* out, size_t size) {
  RecordOwned(call, OutputOf(call, out), Family::kManaged, size);
}

PendingFree MemFree(const Call& call, CUdeviceptr address) { return {call, address}; }

void HostAlloc(const Call& call, void** out, size_t size) {
  RecordOwned(call, OutputOf(call, out), Family::kPinned, size);
}

void HostRegister(const Call& call, void* address, size_t size) {
  RecordOwned(call, OutputOf(call, &address), Family::kRegistered, size);
}

PendingFree HostFree(const Call& call, void* address) { return {call, KeyOf(address)}; }

}  // namespace vramshim::shim::cuda
