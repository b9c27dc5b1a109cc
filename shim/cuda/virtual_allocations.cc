#include "shim/cuda/virtual_allocations.h"

#include "recorder/record_kinds.h"
#include "shim/cuda/gaps.h"
#include "shim/system/sampler.h"

namespace vramshim::shim::cuda {

constinit Guarded<VirtualAllocations> virtual_allocations;

void VirtualAllocations::Create(const recorder::Origin& origin, uint64_t handle, uint64_t size) {
  // The driver gave the value out again, so its earlier holders let go unseen.
  while (handles_.Find(handle) != nullptr) Release({}, handle);
  AddHandle(origin, handle, {++last_key_, size, origin.device});
}

PhysicalMemory VirtualAllocations::Retain(uint64_t handle, uint64_t address) {
  PhysicalMemory memory;
  if (const Mapping* const exact = mappings_.Find(address)) {
    memory = exact->memory;
  } else {
    for (const auto& [start, mapping] : mappings_.entries()) {
      if (address - start < mapping.size) memory = mapping.memory;
    }
  }
  AddHandle({}, handle, memory);
  return memory;
}

PhysicalMemory VirtualAllocations::Find(uint64_t handle) {
  const Handle* const held = handles_.Find(handle);
  return held == nullptr ? PhysicalMemory{} : held->memory;
}

PhysicalMemory VirtualAllocations::Release(const recorder::Origin& origin, uint64_t handle) {
  Handle* const held = handles_.Find(handle);
  if (held == nullptr) return {};
  const PhysicalMemory memory = held->memory;
  if (--held->count == 0) handles_.Erase(handle);
  DropReference(origin, memory);
  return memory;
}

void VirtualAllocations::RestoreHandle(recorder::Origin origin, uint64_t handle,
                                       const PhysicalMemory& memory) {
  origin.flags |= format::kRestored;
  AddHandle(origin, handle, memory);
}

void VirtualAllocations::Map(const recorder::Origin& origin, uint64_t address, uint64_t size,
                             uint64_t handle) {
  DropMapping({}, address);  // Nothing can be mapped twice, so one that is there ended unseen.
  AddMapping(origin, address, {size, Find(handle)});
}

void VirtualAllocations::Unmap(const recorder::Origin& origin, uint64_t address, uint64_t size,
                               KeyedList<Mapping>& ended) {
  const auto take_if_within = [&](const Keyed<Mapping>& entry) {
    const uint64_t offset = entry.key - address;
    if (offset < size && entry.value.size <= size - offset && !ended.Push(entry)) {
      WriteGap(Gap::kTableFull);
    }
  };
  if (const Mapping* const only = mappings_.Find(address); only != nullptr && only->size == size) {
    take_if_within({address, *only});
  } else {
    for (const Keyed<Mapping>& entry : mappings_.entries()) take_if_within(entry);
  }
  for (const Keyed<Mapping>& entry : ended) DropMapping(origin, entry.key);
}

void VirtualAllocations::RestoreMapping(recorder::Origin origin, uint64_t address,
                                        const Mapping& mapping) {
  if (mappings_.Find(address) != nullptr) return;  // Mapped again, so it was unmapped after all.
  origin.flags |= format::kRestored;
  AddMapping(origin, address, mapping);
}

void VirtualAllocations::AddHandle(const recorder::Origin& origin, uint64_t handle,
                                   const PhysicalMemory& memory) {
  if (memory.key == format::kUnknown) return;
  Handle* const held = handles_.Find(handle);
  if (held == nullptr) {
    handles_.Put(handle, {1, memory});
    AddReference(origin, memory);
  } else {
    ++held->count;
    AddReference(origin, held->memory);
  }
}

void VirtualAllocations::AddMapping(recorder::Origin origin, uint64_t address,
                                    const Mapping& mapping) {
  AddReference(origin, mapping.memory);
  mappings_.Put(address, mapping);
  origin.device = mapping.memory.device;
  recorder::Write(origin, format::DriverMap{address, mapping.size, mapping.memory.key});
}

void VirtualAllocations::DropMapping(recorder::Origin origin, uint64_t address) {
  const Mapping* const mapping = mappings_.Find(address);
  if (mapping == nullptr) return;
  origin.device = mapping->memory.device;
  recorder::Write(origin, format::DriverUnmap{address});
  DropReference(origin, mapping->memory);
  mappings_.Erase(address);
}

void VirtualAllocations::AddReference(recorder::Origin origin, const PhysicalMemory& memory) {
  if (memory.key == format::kUnknown) return;
  if (uint64_t* const count = reference_counts_.Find(memory.key)) {
    ++*count;
    return;
  }
  reference_counts_.Put(memory.key, 1);
  origin.device = memory.device;
  recorder::Write(origin, format::DriverAlloc{memory.key, memory.size,
                                              static_cast<uint64_t>(format::Family::kVirtual)});
  NoteDeviceBytes(origin.device, static_cast<int64_t>(memory.size));
}

void VirtualAllocations::DropReference(recorder::Origin origin, const PhysicalMemory& memory) {
  uint64_t* const count = reference_counts_.Find(memory.key);
  if (count == nullptr || --*count != 0) return;
  reference_counts_.Erase(memory.key);
  origin.device = memory.device;
  recorder::Write(origin, format::DriverFree{memory.key});
  NoteDeviceBytes(origin.device, -static_cast<int64_t>(memory.size));
}

}  // namespace vramshim::shim::cuda
