// The recorded processes that `watch` follows, and those that turn up while it does.
#pragma once

#include <list>
#include <set>
#include <string>
#include <vector>

#include "reader/analysis/watch/process_watch.h"
#include "reader/cli/invocation.h"

namespace vramshim::watch {

class Processes {
 public:
  explicit Processes(Invocation& call) : call_(call) {}

  // Follows the newest job that runs, or with `or_ended` the newest of all. NotFound if there is
  // no such job.
  absl::Status Start(bool or_ended);
  // With `of_any_job`, or while no job is followed, a new process need not be of the same one.
  void Poll(const Limits& limits, bool of_any_job, Update& update);

  bool has_job() const { return has_job_; }
  bool any_runs() const { return !watches_.empty(); }

 private:
  absl::Status Follow(const ProcessInfo& process);
  // The folders of processes that are not yet known.
  void FindNew(const std::string& folder, int depth, std::vector<std::string>& found) const;
  void FollowNew(const std::vector<std::string>& roots, bool of_any_job);

  Invocation& call_;
  bool has_job_ = false;
  std::string job_;
  std::set<std::string> known_;
  std::set<std::string> job_folders_;  // Where its other ranks would appear.
  std::list<ProcessWatch> watches_;
};

}  // namespace vramshim::watch
