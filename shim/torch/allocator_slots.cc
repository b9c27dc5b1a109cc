#include "shim/torch/allocator_slots.h"

#include <fnmatch.h>

#include <algorithm>
#include <cstddef>

#include "shim/system/loaded_object.h"
#include "shim/system/loader.h"
#include "shim/torch/abi.h"

namespace vramshim::shim::torch {
namespace {

// The native allocator exports no names, but this sibling does, and they share their base class.
constexpr char kSiblingVtable[] =
    "_ZTVN5torch4cuda22CUDAPluggableAllocator22CUDAPluggableAllocatorE";

class NamedVtable {
 public:
  explicit NamedVtable(const void* vtable) {
    std::optional<LoadedObject> library = LoadedObject::At(vtable);
    const size_t words = library ? library->Find(kSiblingVtable).size / sizeof(void*) : 0;
    for (size_t word = kHeaderWords; word < words && count_ < kMaxSlots; ++word) {
      const void* const method = static_cast<const void* const*>(vtable)[word];
      if (!library || !library->Contains(method)) library = LoadedObject::At(method);
      names_[count_++] = library ? library->NameAt(method) : "";
    }
  }

  // The one slot whose mangled name fits. Several do where the linker folded equal functions.
  int Find(const char* pattern) const {
    int found = kNoSlot;
    for (int slot = 0; slot < count_; ++slot) {
      if (fnmatch(pattern, names_[slot], 0) != 0) continue;
      if (found != kNoSlot) return kNoSlot;
      found = slot;
    }
    return found;
  }

 private:
  static constexpr size_t kHeaderWords = 2;  // The offset to the top, and the type.
  static constexpr int kMaxSlots = 128;

  const char* names_[kMaxSlots] = {};
  int count_ = 0;
};

std::optional<AllocatorSlots> FindByName() {
  const void* const address = FindInLibrary(kTorchCuda, kSiblingVtable);
  if (address == nullptr) return std::nullopt;
  const NamedVtable vtable(address);
  const int empty_pool = vtable.Find("*10emptyCacheESt4pairIyyE");
  const AllocatorSlots slots{
      .init = vtable.Find("*Allocator4initEi"),
      .attach_tracker =
          vtable.Find("*27attachAllocatorTraceTrackerESt8functionIFvRK*10TraceEntryEEE"),
      .attach_oom_observer = vtable.Find("*25attachOutOfMemoryObserverESt8functionIFvlmmmEE"),
      .attach_rejection_observer =
          vtable.Find("*26attachOomRejectionObserverESt8functionIFvlmmmEE"),
      .allocate = vtable.Find("*Allocator8allocateEm"),
      .raw_alloc = vtable.Find("*Allocator9raw_allocEm"),
      .raw_alloc_with_stream = vtable.Find("*21raw_alloc_with_streamEmP11CUstream_st"),
      .set_memory_fraction = vtable.Find("*17setMemoryFractionEda"),
      .empty_cache = std::max(vtable.Find("*10emptyCacheEv"), empty_pool),
      .use_pool = vtable.Find("*19beginAllocateToPoolEaSt4pairIyyESt8functionIFbP11CUstream_stEE"),
      .release_pool = vtable.Find("*11releasePoolEaSt4pairIyyE"),
      .empty_cache_takes_pool = empty_pool != kNoSlot,
      // Entries gained their pool in the release in which snapshot() did.
      .has_pools = vtable.Find("*8snapshotESt4pairIyyE*") != kNoSlot};
  if (slots.init == kNoSlot || slots.attach_tracker == kNoSlot ||
      slots.attach_oom_observer == kNoSlot) {
    return std::nullopt;
  }
  return slots;
}

// These releases have the tracker but export no vtable. Nightly and vendors' builds, such as
// "2.4.0a0+f70bd71", were cut between releases and do not count.
std::optional<AllocatorSlots> FindByRelease(std::string_view version) {
  for (const std::string_view release : {"2.3.0", "2.3.1", "2.4.0", "2.4.1"}) {
    if (!version.starts_with(release)) continue;
    version.remove_prefix(release.size());
    if (!version.empty() && !version.starts_with("+cu") && !version.starts_with(".post")) break;
    AllocatorSlots slots{.init = 9, .attach_tracker = 28, .attach_oom_observer = 27};
    if (release.starts_with("2.3")) return slots;
    slots.allocate = 2;
    slots.raw_alloc = 6;
    slots.raw_alloc_with_stream = 7;
    slots.set_memory_fraction = 11;
    slots.empty_cache = 12;
    slots.use_pool = 20;
    slots.release_pool = 22;
    return slots;
  }
  return std::nullopt;
}

}  // namespace

std::optional<AllocatorSlots> FindAllocatorSlots(std::string_view torch_version) {
  const std::optional<AllocatorSlots> named = FindByName();
  return named ? named : FindByRelease(torch_version);
}

}  // namespace vramshim::shim::torch
