// The state of a process at a moment that the user names.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "reader/analysis/process/coverage.h"
#include "reader/model/replay.h"

namespace vramshim {

class Categories;

struct Moment {
  enum class Kind : uint8_t { kEnd, kPeak, kOom, kStep, kTime, kEvent, kMark };
  Kind kind = Kind::kEnd;
  // kOom: from 1, or 0 for the last. kStep: the step. kTime: nanoseconds from the first event.
  // kEvent: a sequence number.
  uint64_t number = 0;
  std::string text;  // As the user wrote it, if one did.

  // Whether replay can tell it as it passes. The others are known only afterwards.
  bool is_passed() const { return kind != Kind::kEnd && kind != Kind::kPeak && kind != Kind::kOom; }
};

inline constexpr std::string_view kMomentForms =
    "end, peak, oom, oom:N, step:N, mark:TEXT, event:N or seconds";

// `option` is for the error.
absl::StatusOr<Moment> ParseMoment(std::string_view text, std::string_view option = "--at");

// For one that replay did not come to, in words that follow the name of the process.
std::string DescribeMissing(const Moment& moment, const ProcessInfo& info, const Model& model);

// Tells when replay passes a step's end, a time, an event or a mark.
class Milestones {
 public:
  explicit Milestones(const Symbols& symbols) : symbols_(symbols) {}

  // Whether it lies between the latest event and the next, which is null at the end.
  bool IsAt(const Moment& moment, const Event* next, const Model& model) const;
  void Pass(const Event& event);

 private:
  const Symbols& symbols_;
  std::optional<Event> latest_;
};

struct StateAtMoment {
  Moment::Kind kind = Moment::Kind::kEnd;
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
