// Tells which line of one run is which line of another, although the code may have moved.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "reader/analysis/moments/holders.h"

namespace vramshim {

struct HeldLine {
  Holder holder;
  std::optional<std::string> source;  // If the file is at hand, and is the one that ran.
};

// Indices. A line that only one run has is paired with nothing.
struct LinePair {
  std::optional<size_t> before;
  std::optional<size_t> after;
};

// Each line is in exactly one pair. With `same_code`, nothing can have moved.
//
// Files are paired first, by the longest shared ending of their paths. Within each function, lines
// with the same source text are paired, and the rest are aligned in order, as by a diff. So if an
// added import moves train.py:40 and :42 to :41 and :43, both pairs are found, with or without the
// files at hand.
std::vector<LinePair> MatchLines(const std::vector<HeldLine>& before,
                                 const std::vector<HeldLine>& after, bool same_code);

}  // namespace vramshim
