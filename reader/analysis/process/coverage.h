// How far a recording can be trusted. Every report shows this.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reader/input/source.h"
#include "reader/model/model.h"

namespace vramshim {

struct Caveat {
  std::string kind;  // For programs: "lost_events", "damage", "layer_off", ...
  std::string text;  // A sentence.
};

struct Coverage {
  std::optional<bool> exact;  // Known only after a replay.
  std::vector<Caveat> caveats;
  std::optional<Mark> full_detail_from;  // Of a trimmed recording, after a replay.
  int64_t first_time_ns = 0;             // Reports count time from here.
  uint64_t self_checks = 0;
};

// `model` is null if the events were not read.
Coverage AssessCoverage(const Source& source, const Model* model);

// Why a process has nothing to show of a moment before `from`, in words that follow its name.
std::string DescribeTooEarly(const ProcessInfo& info, const Mark& from, int64_t first_time_ns,
                             std::string_view remedy);

// Such as "4.21 s in, after 12 steps".
std::string DescribeMark(const Mark& mark, int64_t first_time_ns);

}  // namespace vramshim
