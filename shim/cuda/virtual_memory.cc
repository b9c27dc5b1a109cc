#include "shim/cuda/virtual_memory.h"

#include "shim/cuda/devices.h"
#include "shim/cuda/events.h"
#include "shim/cuda/pools.h"

namespace vramshim::shim::cuda {
namespace {

void RecordHandleCall(const Call& call, recorder::Origin origin, Handle handle,
                      const PhysicalMemory& memory) {
  origin.device = memory.device;
  RecordCall(call, origin, handle, memory.key == format::kUnknown ? format::kUnknown : memory.size);
}

}  // namespace

PendingRelease::PendingRelease(const Call& call, Handle handle) : handle_(handle) {
  if (!recorder::Active()) return;
  origin_ = OriginOf(call);
  memory_ = virtual_allocations.Lock()->Release(*origin_, handle);
}

void PendingRelease::Finish(const Call& call) {
  if (!origin_) return;
  if (!call.succeeded()) virtual_allocations.Lock()->RestoreHandle(*origin_, handle_, memory_);
  RecordHandleCall(call, *origin_, handle_, memory_);
}

PendingUnmap::PendingUnmap(const Call& call, uint64_t address, uint64_t size)
    : address_(address), size_(size) {
  if (!recorder::Active()) return;
  origin_ = OriginOf(call);
  virtual_allocations.Lock()->Unmap(*origin_, address, size, ended_);
}

void PendingUnmap::Finish(const Call& call) {
  if (!origin_ || call.succeeded()) return;
  for (const auto& [start, mapping] : ended_) {
    virtual_allocations.Lock()->RestoreMapping(*origin_, start, mapping);
  }
  RecordCall(call, *origin_, address_, size_);
}

void MemCreate(const Call& call, Handle* out, size_t size, const CUmemAllocationProp* properties) {
  this_thread.saw_driver_call = true;
  const uint8_t device = properties == nullptr ? format::kNoDevice : DeviceAt(properties->location);
  if (call.succeeded() ? !RecordUseOf(device) : !ShouldRecordFailure(call, device)) return;
  MeasurePools();
  const recorder::Origin origin = OriginOf(call, device);
  if (call.succeeded()) {
    virtual_allocations.Lock()->Create(origin, *out, size);
  } else {
    RecordFailure(call, origin, size, format::Family::kVirtual);
  }
}

PendingRelease MemRelease(const Call& call, Handle handle) { return {call, handle}; }

void MemRetain(const Call& call, Handle* out, void* address) {
  // A failure is no event: libraries call this to ask whether an address is virtual memory.
  if (!call.succeeded() || !recorder::Active()) return;
  const PhysicalMemory memory = virtual_allocations.Lock()->Retain(*out, KeyOf(address));
  RecordHandleCall(call, OriginOf(call), *out, memory);
}

void MemMap(const Call& call, CUdeviceptr address, size_t size, size_t, Handle handle) {
  if (!recorder::Active()) return;
  const recorder::Origin origin = OriginOf(call);
  if (call.succeeded()) {
    virtual_allocations.Lock()->Map(origin, address, size, handle);
  } else {
    RecordCall(call, origin, address, size);
  }
}

PendingUnmap MemUnmap(const Call& call, CUdeviceptr address, size_t size) {
  return {call, address, size};
}

}  // namespace vramshim::shim::cuda
