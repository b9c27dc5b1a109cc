// Where the allocator's virtual methods are. They move in nearly every release, and a wrong one
// would change the allocator's state, so none is ever guessed.
#pragma once

#include <optional>
#include <string_view>

namespace vramshim::shim::torch {

inline constexpr int kNoSlot = -1;

struct AllocatorSlots {
  int init;
  int attach_tracker;
  int attach_oom_observer;
  int attach_rejection_observer = kNoSlot;
  int allocate = kNoSlot;
  int raw_alloc = kNoSlot;
  int raw_alloc_with_stream = kNoSlot;
  int set_memory_fraction = kNoSlot;
  int empty_cache = kNoSlot;
  int use_pool = kNoSlot;
  int release_pool = kNoSlot;
  bool empty_cache_takes_pool = false;
  bool has_pools = false;  // Whether trace entries name their pool.
};

std::optional<AllocatorSlots> FindAllocatorSlots(std::string_view torch_version);

}  // namespace vramshim::shim::torch
