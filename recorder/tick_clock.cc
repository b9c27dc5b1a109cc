#include "recorder/tick_clock.h"

#include "recorder/threads.h"
#include "recorder/writer.h"

namespace vramshim::recorder {

uint64_t TickClock::ReadClock() {
#if defined(__x86_64__)
  // A reading that took longer was interrupted, and says little about when it was made.
  constexpr uint64_t kLongestReading = 1000;
  constexpr uint64_t kShortestBase = 10 * kMillisecond;
  constexpr uint64_t kLongestBase = 4 * kSecond;  // Keeps the rate's sum within 64 bits.

  reach_ = 0;
  const uint64_t before = __builtin_ia32_rdtsc();
  time_ns_ = internal::Now();
  ticks_ = __builtin_ia32_rdtsc();
  if (ticks_ - before > kLongestReading) return time_ns_;
  if (const uint64_t elapsed = time_ns_ - base_time_ns_; elapsed >= kShortestBase) {
    const bool is_usable = base_time_ns_ != 0 && elapsed <= kLongestBase && ticks_ > base_ticks_;
    rate_ = is_usable ? (elapsed << kRateShift) / (ticks_ - base_ticks_) : 0;
    base_ticks_ = ticks_;
    base_time_ns_ = time_ns_;
  }
  if (rate_ != 0) reach_ = (kReachNs << kRateShift) / rate_;
  return time_ns_;
#else
  return internal::Now();
#endif
}

}  // namespace vramshim::recorder
