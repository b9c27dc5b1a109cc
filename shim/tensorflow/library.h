// The parts of TensorFlow that the hooks call. A mangled name fixes a function's parameters.
#pragma once

#include <cstddef>
#include <string_view>

#define VRAMSHIM_BFC_ALLOCATE "_ZN3tsl12BFCAllocator11AllocateRawEmmRKNS_20AllocationAttributesE"
#define VRAMSHIM_BFC_DEALLOCATE "_ZN3tsl12BFCAllocator13DeallocateRawEPv"
#define VRAMSHIM_VISIT_ALLOC "_ZN3tsl12SubAllocator10VisitAllocEPvim"
#define VRAMSHIM_VISIT_FREE "_ZN3tsl12SubAllocator9VisitFreeEPvim"

namespace vramshim::shim::tensorflow {

enum class MemoryType : int { kUnknown, kDevice, kHostPageable, kHostPinned };

// Any may be null, except that of a hook that was called.
struct Library {
  void* (*allocate)(void* allocator, size_t alignment, size_t size, const void* attributes);
  void (*deallocate)(void* allocator, void* block);
  void (*visit_alloc)(void* source, void* region, int index, size_t size);
  void (*visit_free)(void* source, void* region, int index, size_t size);
  size_t (*allocated_size)(const void* allocator, const void* block);
  MemoryType (*memory_type)(const void* allocator);
  const void* (*annotation)();
  const char* version;
  int minor;  // Of version 2, or zero.

  bool CanBeAsked() const { return memory_type != nullptr && allocated_size != nullptr; }
  // Whether the two below can read this version's structures.
  bool HasKnownLayouts() const;
  // The operation that this thread runs. Empty if there is none, or it is not known.
  std::string_view Operation() const;
  // Whether the caller can do without, as cuDNN's search for a workspace can.
  bool IsOptional(const void* attributes) const;
};

// That which made this allocator or source of regions. A process may hold several, since XLA has
// the same classes. Keeps errno.
Library LibraryOf(const void* object);

}  // namespace vramshim::shim::tensorflow
