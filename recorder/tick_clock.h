// The time of an event that someone else has stamped with the processor's tick counter.
//
// Reading the clock is the dearest part of writing a record. So a thread reads it only every
// kReachNs, and places stamps by their distance from that reading. Any value is safe as a stamp:
// one that is not within reach gets the clock's own time, so no result is further off than that.
#pragma once

#include <cstdint>

namespace vramshim::recorder {

class TickClock {
 public:
  static constexpr uint64_t kReachNs = 100'000;

  // CLOCK_MONOTONIC, at a moment just past.
  uint64_t TimeOf(uint64_t stamp) {
    const uint64_t ticks = stamp - ticks_;
    if (ticks < reach_) [[likely]] {
      return time_ns_ + (ticks * rate_ >> kRateShift);
    }
    return ReadClock();
  }

 private:
  static constexpr int kRateShift = 32;

  uint64_t ReadClock();

  // The latest reading.
  uint64_t ticks_ = 0;
  uint64_t time_ns_ = 0;
  uint64_t reach_ = 0;  // In ticks. Zero while the reading is of no use.
  uint64_t rate_ = 0;   // Nanoseconds a tick.
  // The reading from which the rate will next be measured.
  uint64_t base_ticks_ = 0;
  uint64_t base_time_ns_ = 0;
};

}  // namespace vramshim::recorder
