// The state of a process at a moment that the user names.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "reader/analysis/coverage.h"
#include "reader/model/replay.h"

namespace vramshim {

class Categories;

struct Moment {
  enum class Kind : uint8_t { kEnd, kPeak, kOom, kStep, kTime };
  Kind kind = Kind::kEnd;
  // kOom: from 1, or 0 for the last. kStep: the step. kTime: nanoseconds from the first event.
  uint64_t number = 0;
};

// "end", "peak", "oom", "oom:N", "step:N" or seconds.
absl::StatusOr<Moment> ParseMoment(std::string_view text);

struct StateAtMoment {
  std::string name;  // Such as "at OOM 2".
  // At an OOM, the device that failed. At the peak, each device at its own.
  std::vector<DeviceSnapshot> devices;
  Mark mark;  // Of several peaks, the highest.
  std::optional<Failure> failure;
  bool exact = true;
  Coverage coverage;
  std::shared_ptr<const Categories> categories;  // For the blocks of `devices`.
};

// One pass, or two for an OOM that is not among the first or latest few. NotFound means that
// this process has no such moment, or no such device.
absl::StatusOr<StateAtMoment> FindState(const Reading& reading, const Moment& moment,
                                        std::optional<int> device);

}  // namespace vramshim
