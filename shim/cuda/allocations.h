// The process's contexts, and its live allocations other than virtual memory. Every change writes
// its record, so each life is marked once, whichever hooks saw the call.
#pragma once

#include <cuda.h>

#include <bitset>
#include <cstdint>
#include <optional>

#include "recorder/writer.h"
#include "shim/cuda/gaps.h"
#include "shim/cuda/guarded.h"
#include "shim/cuda/keyed_table.h"

namespace vramshim::shim::cuda {

// One made by cuCtxCreate, or with no handle the device's primary context.
struct Context {
  CUcontext handle = nullptr;
  uint8_t device = format::kNoDevice;

  bool operator==(const Context&) const = default;
};

struct Allocation {
  format::Family family;
  uint64_t size;
  uint8_t device;  // Where the memory is.
  uint64_t pool = 0;
  Context owner;        // It ends with this. Pooled memory has none.
  uint64_t serial = 0;  // Tells it from a later one with the same key.
  bool is_runtime_only = false;
};

class Allocations {
 public:
  // An owner that cuCtxCreate did not make counts as primary, and so as started.
  void Add(const recorder::Origin& origin, uint64_t key, Allocation allocation);

  std::optional<Allocation> Find(uint64_t key);
  std::optional<Allocation> Free(recorder::Origin origin, uint64_t key);
  void Restore(recorder::Origin origin, uint64_t key, const Allocation& allocation);

  uint64_t last_serial() const { return last_serial_; }

  // Each is false if there was nothing to do. The end of a context frees what it owns, up to
  // `last_serial`, and lists that in `freed`.
  bool StartContext(const recorder::Origin& origin, const Context& context);
  bool EndContext(const recorder::Origin& origin, const Context& context, uint64_t last_serial,
                  KeyedList<Allocation>& freed);
  void WriteContexts(recorder::Origin origin, uint8_t device);
  std::bitset<256> primary_contexts() const { return has_primary_; }

  struct Created {
    uint8_t device;
    int usage;  // As cuCtxAttach and cuCtxDetach count it.
  };
  // Null for any other context.
  Created* FindCreated(CUcontext handle);

 private:
  void Open(const recorder::Origin& origin, uint64_t key, const Allocation& allocation);
  bool Exists(const Context& context);

  KeyedTable<Allocation> live_;
  KeyedTable<Created> created_;
  std::bitset<256> has_primary_;
  uint64_t last_serial_ = 0;
};

extern constinit Guarded<Allocations> allocations;

}  // namespace vramshim::shim::cuda
