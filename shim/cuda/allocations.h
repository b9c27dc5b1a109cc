// The live allocations that have an address and belong to a context. Every change writes its
// DriverAlloc or DriverFree, so each life is marked once, whichever hooks saw the call.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <optional>

#include "recorder/writer.h"
#include "shim/cuda/gaps.h"
#include "shim/cuda/guarded.h"
#include "shim/cuda/keyed_table.h"

namespace vramshim::shim::cuda {

struct Allocation {
  uint64_t size;
  uint64_t serial;    // Tells it from a later one at the same address.
  CUcontext context;  // Null for the device's primary context.
  uint8_t device;
  bool is_runtime_only;
};

class Allocations {
 public:
  // On the origin's device. kRuntimeOnly among its flags is remembered.
  void Add(const recorder::Origin& origin, uint64_t address, uint64_t size, CUcontext context);

  std::optional<Allocation> Find(uint64_t address);
  std::optional<Allocation> Free(recorder::Origin origin, uint64_t address);
  void Restore(recorder::Origin origin, uint64_t address, const Allocation& allocation);

  // Frees what `matches(allocation)`, and lists it in `freed`.
  template <typename Predicate>
  void FreeAll(const recorder::Origin& origin, Predicate matches, KeyedList<Allocation>& freed) {
    for (const Keyed<Allocation>& entry : live_.entries()) {
      if (matches(entry.value) && !freed.Push(entry)) WriteTableFullGap();
    }
    for (const Keyed<Allocation>& entry : freed) Free(origin, entry.key);
  }

  uint64_t last_serial() const { return last_serial_; }

  // The contexts made by cuCtxCreate, each with its usage count. Any other counts as primary.
  KeyedTable<int>& created_contexts() { return created_contexts_; }

 private:
  void Open(const recorder::Origin& origin, uint64_t address, const Allocation& allocation);

  KeyedTable<Allocation> live_;
  KeyedTable<int> created_contexts_;
  uint64_t last_serial_ = 0;
};

extern constinit Guarded<Allocations> allocations;

}  // namespace vramshim::shim::cuda
