// Allocated bytes by category, kept up to date event by event.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "reader/analysis/program/categories.h"

namespace vramshim {

// An observer for a second pass, since what a block is for shows only later: `categories` has
// seen the first.
class LiveCategories {
 public:
  explicit LiveCategories(const Categories& categories) : categories_(categories) {}

  void Before(const Event& event, const Model& model) {
    if (event.kind < format::Kind::kBlockAlloc || event.kind > format::Kind::kBlockFree) return;
    CategoryBytes& live = live_[event.device];
    // An allocation that lands on a live block replaces it.
    if (const Block* const gone = model.ReleasedBy(event)) {
      uint64_t& bytes = live[categories_.CategoryOf(*gone)];
      bytes -= std::min(bytes, gone->size);
    }
    if (event.kind != format::Kind::kBlockAlloc) return;
    const auto made = event.As<format::BlockAlloc>();
    live[categories_.CategoryOf({.address = made.address,
                                 .size = made.size,
                                 .requested = made.requested,
                                 .origin = UpcomingOrigin(event, model)})] += made.size;
  }

  const CategoryBytes& on(uint8_t device) const { return live_[device]; }

 private:
  const Categories& categories_;
  std::array<CategoryBytes, format::kNoDevice + 1> live_;
};

}  // namespace vramshim
