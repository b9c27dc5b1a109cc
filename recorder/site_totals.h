#pragma once

#include <cstdint>
#include <span>

#include "recorder/format.h"
#include "recorder/live_set.h"
#include "recorder/pages.h"
#include "recorder/record_kinds.h"

namespace vramshim::recorder {

// What the largest holders held, at a few dozen moments spread over the whole run.
class SiteTotals {
 public:
  struct Row {
    uint64_t time_ns;
    uint32_t step;
    uint32_t round;
    format::Id stack;
    uint8_t device;
    format::SiteTotal total;
  };

  // Takes a round if one is due by the time of `now`.
  void Update(const LiveSet& live, const RecordStore& store, const format::RecordHeader& now);

  std::span<const Row> rows() const { return {rows_.begin(), rows_.size()}; }

 private:
  Pages<Row> rows_;
  uint32_t rounds_ = 0;
  uint64_t spacing_ns_ = 250'000'000;
  uint64_t due_ns_ = 0;
};

}  // namespace vramshim::recorder
