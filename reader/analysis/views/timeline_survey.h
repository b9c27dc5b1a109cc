// The first pass over a process, for every view of its history. Keep it: any window can then be
// drawn with one more pass, which stops at the window's end.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "reader/analysis/process/coverage.h"
#include "reader/analysis/process/process.h"
#include "reader/analysis/program/categories.h"
#include "reader/analysis/views/timeline.h"
#include "reader/model/replay.h"

namespace vramshim {

// All times count from the first event, as those of --at do.
struct TimelineMark {
  enum class Kind : uint8_t { kPeak, kOom, kUser };
  Kind kind = Kind::kPeak;
  int64_t elapsed_ns = 0;
  uint32_t step = 0;    // Those completed.
  uint64_t bytes = 0;   // The peak, in terms of the device's basis, or what was asked for.
  uint64_t number = 0;  // Of an OOM, as in --at oom:N.
  std::string text;     // The user's.
};

struct SurveyedDevice {
  DeviceIdentity identity;
  Basis basis = Basis::kBlocks;
  std::optional<TimelineMark> peak;  // None if it never held anything.
  std::vector<TimelineMark> ooms;
  std::vector<Position> landmarks;  // The start, the peak, the end, and the OOMs with a state.
};

// It lasts until the next.
struct Turn {
  int64_t elapsed_ns = 0;
  uint32_t to = 0;
};
// Of the latest by then, or else `otherwise`.
uint32_t TurnAt(const std::vector<Turn>& turns, int64_t elapsed_ns, uint32_t otherwise = 0);

// It must not outlive the Symbols. Reading `categories` fills caches, so threads must take turns.
struct TimelineSurvey {
  int64_t end_ns = 0;  // Of the last event.
  // Where the program's work ended, if it then exited and only its teardown follows.
  std::optional<int64_t> teardown_ns;
  int64_t full_detail_ns = 0;
  Position events = 0;
  std::vector<Failure> failures;  // Without their states.
  std::vector<SurveyedDevice> devices;
  std::vector<Turn> steps;              // To that many completed. Trimming leaves only some.
  std::vector<Turn> phases;             // To a Phase. Empty if there was no sign of training.
  std::vector<Turn> named_phases;       // To a PathId, the innermost of the user's.
  std::vector<std::string> path_names;  // By PathId.
  std::vector<TimelineMark> user_marks;
  std::shared_ptr<const Categories> categories;
  Timeline trimmed;  // Up to its coarse_until_ns, all that is left of the run.
  Coverage coverage;

  // Those completed by then.
  uint32_t StepAt(int64_t elapsed_ns) const { return TurnAt(steps, elapsed_ns); }
};

// An observer, so that other work can share the pass.
class TimelineSurveyor {
 public:
  explicit TimelineSurveyor(const Reading& reading);

  void Before(const Event& event, const Model& model);
  TimelineSurvey Finish(const Model& model);
  const Phases& phases() const { return categories_->phases(); }

 private:
  void FollowNames(const Event& event);

  const Source& source_;
  const Symbols& symbols_;
  std::shared_ptr<Categories> categories_;
  std::optional<TimelineBuilder> checkpoint_;
  std::optional<int64_t> latest_work_ns_;
  TimelineSurvey survey_;
};

absl::StatusOr<TimelineSurvey> SurveyTimeline(const Reading& reading);

}  // namespace vramshim
