#include "shim/cuda/allocations.h"

#include "recorder/record_kinds.h"
#include "shim/system/sampler.h"

namespace vramshim::shim::cuda {

constinit Guarded<Allocations> allocations;

void Allocations::Add(const recorder::Origin& origin, uint64_t address, uint64_t size,
                      CUcontext context) {
  // The driver gave the address out again, so whatever was there has ended unseen.
  Free({}, address);
  if (created_contexts_.Find(reinterpret_cast<uint64_t>(context)) == nullptr) context = nullptr;
  Open(origin, address,
       {size, ++last_serial_, context, origin.device, (origin.flags & format::kRuntimeOnly) != 0});
}

std::optional<Allocation> Allocations::Find(uint64_t address) {
  const Allocation* const allocation = live_.Find(address);
  if (allocation == nullptr) return std::nullopt;
  return *allocation;
}

std::optional<Allocation> Allocations::Free(recorder::Origin origin, uint64_t address) {
  const std::optional<Allocation> allocation = Find(address);
  if (allocation) {
    origin.device = allocation->device;
    recorder::Write(origin, format::DriverFree{address});
    NoteDeviceBytes(origin.device, -static_cast<int64_t>(allocation->size));
    live_.Erase(address);
  }
  return allocation;
}

void Allocations::Restore(recorder::Origin origin, uint64_t address, const Allocation& allocation) {
  if (live_.Find(address) != nullptr) return;  // Given out again, so it was freed after all.
  origin.device = allocation.device;
  origin.flags |= format::kRestored;
  Open(origin, address, allocation);
}

void Allocations::Open(const recorder::Origin& origin, uint64_t address,
                       const Allocation& allocation) {
  live_.Put(address, allocation);
  recorder::Write(origin, format::DriverAlloc{address, allocation.size,
                                              static_cast<uint64_t>(format::Family::kLinear)});
  NoteDeviceBytes(origin.device, static_cast<int64_t>(allocation.size));
}

}  // namespace vramshim::shim::cuda
