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

  void Deliver() {
    State expected = State::kWritten;
    if (state_.load(std::memory_order_relaxed) == expected && !HasLeftDescriptorTable() &&
        state_.compare_exchange_strong(expected, State::kDelivered) && warn_ != nullptr) {
      warn_(message_);
    }
  }

 private:
  enum class State : unsigned char { kNone, kWriting, kWritten, kDelivered };

  void (*warn_)(const char*);
  std::atomic<State> state_ = State::kNone;
  char message_[1024] = {};
};

}  // namespace vramshim::recorder
