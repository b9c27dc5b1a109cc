#include "shim/tensorflow/hooks.h"

#include <cerrno>
#include <utility>

#include "common/settings.h"
#include "shim/tensorflow/allocator_events.h"
#include "shim/tensorflow/library.h"

namespace vramshim::shim::tensorflow {

#pragma GCC visibility push(default)
void* Allocate(void* allocator, size_t alignment, size_t size,
               const void* attributes) asm(VRAMSHIM_BFC_ALLOCATE);
void Deallocate(void* allocator, void* block) asm(VRAMSHIM_BFC_DEALLOCATE);
void VisitAlloc(void* source, void* region, int index, size_t size) asm(VRAMSHIM_VISIT_ALLOC);
void VisitFree(void* source, void* region, int index, size_t size) asm(VRAMSHIM_VISIT_FREE);
#pragma GCC visibility pop

namespace {

// The allocator whose request this thread is serving. Other allocators have sources too.
constinit thread_local void* serving = nullptr;

template <typename Record>
void KeepingErrno(Record record) {
  if (Disabled()) return;
  const int saved_errno = errno;
  record();
  errno = saved_errno;
}

}  // namespace

bool IsServingDevice() {
  if (serving == nullptr) return false;
  const Library library = LibraryOf(serving);
  return library.CanBeAsked() && library.memory_type(serving) == MemoryType::kDevice;
}

void* Allocate(void* allocator, size_t alignment, size_t size, const void* attributes) {
  const Library library = LibraryOf(allocator);
  void* const outer = std::exchange(serving, allocator);
  void* const block = library.allocate(allocator, alignment, size, attributes);
  serving = outer;
  KeepingErrno([&] {
    if (block != nullptr) {
      OnBlockAlloc(library, allocator, block, size);
    } else if (size > 0 && !library.IsOptional(attributes)) {
      OnOom(library, allocator, size);
    }
  });
  return block;
}

void Deallocate(void* allocator, void* block) {
  if (block != nullptr) KeepingErrno([&] { OnBlockFree(allocator, block); });
  LibraryOf(allocator).deallocate(allocator, block);
}

void VisitAlloc(void* source, void* region, int index, size_t size) {
  LibraryOf(source).visit_alloc(source, region, index, size);
  if (serving == nullptr) return;
  KeepingErrno([&] { OnRegionAlloc(LibraryOf(serving), serving, {source, region, size}, index); });
}

void VisitFree(void* source, void* region, int index, size_t size) {
  KeepingErrno([&] { OnRegionFree({source, region, size}); });
  LibraryOf(source).visit_free(source, region, index, size);
}

}  // namespace vramshim::shim::tensorflow
