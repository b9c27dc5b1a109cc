#pragma once

#include <atomic>
#include <cstdio>

#include "recorder/threads.h"

namespace vramshim::recorder {

// The recording's one warning. Background threads have no standard error, so they leave it here
// for one of the job's threads to deliver.
class Trouble {
 public:
  explicit Trouble(void (*warn)(const char*)) : warn_(warn) {}

  [[gnu::format(printf, 2, 3)]] void Report(const char* format, ...);

  // "Cannot `action` `path`: cause. `consequence`", with the cause from errno.
  void ReportError(const char* action, const char* path, const char* consequence);

  // A sentence that is no warning, and so does not use up the one. Call it once at most.
  void Tell(const char* news) {
    std::snprintf(news_, sizeof(news_), "%.*s", static_cast<int>(sizeof(news_) - 1), news);
    news_state_.store(State::kWritten);
  }

  void Deliver() {
    Deliver(state_, message_);
    Deliver(news_state_, news_);
  }

 private:
  enum class State : unsigned char { kNone, kWriting, kWritten, kDelivered };

  void Deliver(std::atomic<State>& state, const char* text) const {
    State expected = State::kWritten;
    if (state.load(std::memory_order_relaxed) == expected && !HasLeftDescriptorTable() &&
        state.compare_exchange_strong(expected, State::kDelivered) && warn_ != nullptr) {
      warn_(text);
    }
  }

  void (*warn_)(const char*);
  std::atomic<State> state_ = State::kNone;
  std::atomic<State> news_state_ = State::kNone;
  char message_[1024] = {};
  char news_[2048] = {};
};

}  // namespace vramshim::recorder
