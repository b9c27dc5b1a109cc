// The live memory of cuMemCreate, which lasts until its last handle and mapping are gone. A
// handle's value can be reused before that, so the memory has a key of its own. Every change writes
// its records.
#pragma once

#include <cstdint>

#include "recorder/format.h"
#include "recorder/writer.h"
#include "shim/cuda/events.h"
#include "shim/cuda/guarded.h"
#include "shim/cuda/keyed_table.h"

namespace vramshim::shim::cuda {

// By default memory that was not made here, such as an import: it is mapped but never counted.
struct PhysicalMemory {
  uint64_t key = format::kUnknown;
  uint64_t size = 0;
  uint8_t device = format::kNoDevice;
};

struct Mapping {
  uint64_t size;
  PhysicalMemory memory;
};

class VirtualAllocations {
 public:
  // On the origin's device.
  void Create(const recorder::Origin& origin, uint64_t handle, uint64_t size);
  // `address` may lie anywhere in a mapping.
  PhysicalMemory Retain(uint64_t handle, uint64_t address);
  // The driver may answer an import of this process's own memory with a handle that it has.
  void Import(uint64_t handle) { AddHandle({}, handle, Find(handle)); }
  PhysicalMemory Find(uint64_t handle);
  PhysicalMemory Release(const recorder::Origin& origin, uint64_t handle);
  void RestoreHandle(recorder::Origin origin, uint64_t handle, const PhysicalMemory& memory);

  void Map(const recorder::Origin& origin, uint64_t address, uint64_t size, uint64_t handle);
  // Ends every mapping that lies within the range, and lists it in `ended`.
  void Unmap(const recorder::Origin& origin, uint64_t address, uint64_t size,
             KeyedList<Mapping>& ended);
  void RestoreMapping(recorder::Origin origin, uint64_t address, const Mapping& mapping);

 private:
  struct Handle {
    uint64_t count;
    PhysicalMemory memory;
  };

  void AddHandle(const recorder::Origin& origin, uint64_t handle, const PhysicalMemory& memory);
  void AddMapping(recorder::Origin origin, uint64_t address, const Mapping& mapping);
  void DropMapping(recorder::Origin origin, uint64_t address);
  // The first reference writes the DriverAlloc, and the loss of the last the DriverFree.
  void AddReference(recorder::Origin origin, const PhysicalMemory& memory);
  void DropReference(recorder::Origin origin, const PhysicalMemory& memory);

  KeyedTable<uint64_t> reference_counts_;  // By key.
  KeyedTable<Handle> handles_;
  KeyedTable<Mapping> mappings_;  // By first address.
  uint64_t last_key_ = kVirtualKeys;
};

extern constinit Guarded<VirtualAllocations> virtual_allocations;

}  // namespace vramshim::shim::cuda
