// Allocated bytes by category over a whole run, to be drawn as a stack.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "reader/analysis/program/categories.h"

namespace vramshim {

struct CategoryPoint {
  Mark mark;
  CategoryBytes bytes;
};

// For a second replay, since what a block is shows only later: `categories` has seen the first.
// Of each of `parts` equal spans of time it keeps the moment with the most allocated bytes.
class CategoryTimeline {
 public:
  CategoryTimeline(const Categories& categories, int64_t begin_ns, int64_t end_ns, size_t parts);

  // From Replay's visitor, for each event.
  void Before(const Event& event, const Model& model);

  // As of the latest event observed.
  CategoryBytes now(int device) const;
  // In order of time. A span without events has none, nor has a trimmed recording's checkpoint,
  // where the state is not exact.
  std::vector<CategoryPoint> Points(int device) const;

 private:
  struct Track {
    CategoryBytes now;
    uint64_t total = 0;
    std::vector<CategoryPoint> highest;  // By span. Position zero where there is none yet.
    std::vector<uint64_t> highest_totals;
  };

  void Remove(const Block* block, Track& track) const;

  const Categories& categories_;
  int64_t begin_ns_;
  int64_t span_ns_;
  size_t parts_;
  std::map<int, Track> tracks_;
};

}  // namespace vramshim
