// A quantity over a whole run, in constant space, and whether it keeps rising.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace vramshim {

struct Holding {
  uint64_t bytes = 0;
  uint64_t blocks = 0;
  // Five clocks.
  uint64_t round = 0;     // How many levels came before in its series.
  uint64_t activity = 0;  // Allocations so far in the process.
  int64_t time_ns = 0;
  uint32_t step = 0;
  uint64_t position = 0;  // Events so far.
};

using Measure = uint64_t Holding::*;

// The lowest level of each of a few dozen equal runs of levels.
class Floors {
 public:
  void Add(const Holding& level);
  const std::vector<Holding>& levels() const { return levels_; }

 private:
  std::vector<Holding> levels_;
  uint64_t stride_ = 1;
  uint64_t room_ = 0;  // In the last run.
};

struct Rise {
  Holding from;
  Holding to;
};

// The one test of whether something grows. The levels are cut into five to eight parts, and the
// floor must rise from part to part, and still do so near the end. The first part holds the
// start-up, and noise above the floor does not matter:
//
//     3 9 | 4 8 | 5 9 | 6 9 | 7 8    grows: the floors are 4, 5, 6 and 7
//     3 9 | 4 8 | 6 9 | 6 9 | 6 8    has levelled off
//
// Fewer than ten levels show nothing.
std::optional<Rise> FindRisingFloor(std::span<const Holding> levels, Measure measure);

// The levels that beat all before them.
struct Records {
  uint64_t count = 0;
  Holding first, second, last;
  uint64_t deepest_fall = 0;  // From a record.
  // The longest waits for the next, by three clocks. That for the second is left out, since the
  // first is often only a variable that outlives its round.
  uint64_t longest_rounds = 0;
  uint64_t longest_activity = 0;
  uint32_t longest_steps = 0;

  void Add(const Holding& level, Measure measure);
};

}  // namespace vramshim
