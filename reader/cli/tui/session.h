// One opening of the recordings, and what has been worked out from it for the terminal browser.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "reader/cli/invocation.h"
#include "reader/output/tui/content.h"

namespace vramshim::tui {

// Call the methods in this order. Each may be called again, and then those after it must be too.
class Session {
 public:
  Session(const Arguments& arguments, const Look& look) : look_(look), call_(arguments, nowhere_) {}

  absl::StatusOr<JobContent> ReadJob(const std::string& id);
  absl::StatusOr<ProcessContent> ReadProcess(const std::string& key);
  absl::StatusOr<StackedTimeline> ReadDetail(Interval<int64_t> window_ns);
  MomentContent ReadMoment(const Spot& place, Grouping grouping);

  const ProcessInfo& process() const { return source_->info(); }

 private:
  Look look_;
  Destination nowhere_;
  Invocation call_;
  Selection selection_;
  std::string subject_;  // The key of the process that the verdict is about.
  Source* source_ = nullptr;
  TimelineSurvey survey_;
  std::optional<Spot> place_;
  absl::StatusOr<StateAtMoment> state_;
};

}  // namespace vramshim::tui
