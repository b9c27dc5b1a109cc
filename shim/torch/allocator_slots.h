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
  int empty_cache = kNoSlot;
  bool has_pools = false;  // Whether trace entries name their pool.
};

std::optional<AllocatorSlots> FindAllocatorSlots(std::string_view torch_version);

}  // namespace vramshim::shim::torch
