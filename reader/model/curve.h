// A gauge over a whole run, in constant space.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace vramshim {

// Equal spans of time, which double in length as the run goes on. Each keeps its true peak.
class Curve {
 public:
  void Set(int64_t time_ns, uint64_t value) { Set(time_ns, value, value); }

  // The gauge reached `highest` at about this time, and stayed at `last`.
  void Set(int64_t time_ns, uint64_t highest, uint64_t last) {
    if (time_ns >= end_ns_) Extend(time_ns);
    highest_.back() = std::max(highest_.back(), highest);
    last_ = last;
  }

  // The highest value in each of `count` equal parts of the time from begin_ns to end_ns.
  std::vector<uint64_t> Sample(int64_t begin_ns, int64_t end_ns, size_t count) const;

 private:
  void Extend(int64_t time_ns);

  int64_t span_ns_ = 1024;
  int64_t end_ns_ = span_ns_;
  uint64_t last_ = 0;
  std::vector<uint64_t> highest_ = {0};
};

}  // namespace vramshim
