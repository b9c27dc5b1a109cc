// The thread that reads what the terminal browser wishes for, and follows a live run.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "reader/cli/tui/session.h"
#include "reader/input/vseg/follower.h"

namespace vramshim::tui {

class Loader {
 public:
  // `on_change` is called from other threads.
  Loader(const Arguments& arguments, const Look& look, std::function<void()> on_change);
  ~Loader();

  void Ask(const Wish& wish);
  Content content() const;

 private:
  using Clock = std::chrono::steady_clock;
  // The followed process, event by event, for figures between two readings that lie far apart.
  struct Pulse {
    Symbols symbols;
    std::unique_ptr<vseg::Follower> follower;
    std::unique_ptr<Model> model;
  };

  void Work();
  // Reads one thing that is wished for and missing. Returns false if there was none.
  bool ReadNext(const Wish& wish);
  void ReadJob(const Wish& wish);
  void ReadProcess(const Wish& wish);
  // Returns when there is something to do.
  void Rest(const Wish& wish);
  void FeelPulse();
  void ShowProgress(std::string_view task, double done);
  void Change(absl::FunctionRef<void(Content&)> change);

  const Arguments& arguments_;
  Look look_;
  std::function<void()> on_change_;

  mutable std::mutex mutex_;  // For the next five.
  std::condition_variable asked_;
  Wish wish_;
  Content content_;
  Clock::time_point next_progress_;
  bool quits_ = false;

  // The thread's own.
  std::unique_ptr<Session> session_;
  std::unique_ptr<Pulse> pulse_;
  Wish served_;
  bool is_due_ = true;
  bool needs_process_ = false;
  bool is_quiet_ = false;  // Nobody waits for this reading, so it shows no progress.
  std::optional<std::clock_t> reading_since_;
  Clock::duration cost_{};
  Clock::time_point read_at_;
  std::thread thread_;
};

}  // namespace vramshim::tui
