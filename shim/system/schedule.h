// When a sampler's thread takes its next sample.
#pragma once

#include <atomic>
#include <cstdint>

#include "recorder/threads.h"
#include "recorder/writer.h"

namespace vramshim::shim {

class Schedule {
 public:
  // Held by the sampler's thread while it takes a sample. Making one waits until that is due.
  class Turn {
   public:
    Turn(Schedule& schedule, uint64_t period_ns);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    // Whether the job is waiting for it.
    bool is_urgent() const { return request_ != schedule_.answered_.load(); }

   private:
    Schedule& schedule_;
    uint32_t request_ = 0;
  };

  // As soon as the thread has rested from its last sample.
  void AskSoon();

  // At once. Returns what to pass to WaitFor.
  uint32_t AskNow();

  // Until a sample that began after the request has been written, or there will be none.
  void WaitFor(uint32_t request, uint64_t deadline_ns) const;

  void set_running(bool is_running);

 private:
  recorder::Bell bell_;
  std::atomic<bool> is_running_ = false;
  std::atomic<bool> is_wanted_soon_ = false;
  std::atomic<uint32_t> asked_ = 0;
  std::atomic<uint32_t> answered_ = 0;
  uint64_t began_at_ns_ = 0;
  uint64_t rested_at_ns_ = 0;
};

// The processor time that the calling thread has used.
uint64_t ThreadTimeNs();

// Returns whether `is_done` came true in time. Whoever makes it true rings the bell.
template <typename Condition>
bool WaitOn(const recorder::Bell& bell, uint64_t deadline_ns, Condition is_done) {
  while (true) {
    const uint32_t rings = bell.rings();
    if (is_done()) return true;
    const uint64_t now = recorder::internal::Now();
    if (now >= deadline_ns) return false;
    bell.Wait(rings, deadline_ns - now);
  }
}

}  // namespace vramshim::shim
