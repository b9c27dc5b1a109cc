// A job that `serve` reads again as it grows, and about which it answers one question at a time.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "reader/cli/page/answers.h"

namespace vramshim::page {

// The verdict and the categories rest on the whole run, so each revision is a new reading. One is
// made only when a page asks, and after a rest that keeps this to a share of one core.
class FollowedJob {
 public:
  explicit FollowedJob(Arguments arguments) : arguments_(std::move(arguments)) {}

  // Chooses the job, which then stays the same, and reads it.
  absl::Status Start();
  const std::string& id() const { return id_; }

  // See Server::Answer.
  std::optional<std::string> Answer(const Question& question);

 private:
  using Clock = std::chrono::steady_clock;

  struct Revision {
    explicit Revision(const Arguments& arguments) : call(arguments, unused) {}

    Destination unused;
    Invocation call;
    std::string fingerprint;
    std::unique_ptr<Answers> answers;
    std::map<std::string, std::string> kept;  // Answers about the whole job, by name.
  };

  absl::Status Adopt(std::unique_ptr<Revision> revision, const Selection& selection);
  absl::Status ReadAgainIfChanged();
  void RefreshIfDue();

  Arguments arguments_;
  std::string id_;
  std::timed_mutex mutex_;
  std::unique_ptr<Revision> revision_;
  uint64_t number_ = 0;
  bool can_grow_ = true;
  bool is_running_ = false;
  Clock::time_point looked_;
  Clock::duration work_{};  // That the latest revision took, with the detail that pages then want.
  std::string last_complaint_;
};

}  // namespace vramshim::page
