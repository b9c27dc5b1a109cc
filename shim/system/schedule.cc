#include "shim/system/schedule.h"

#include <algorithm>
#include <ctime>

namespace vramshim::shim {

using recorder::internal::Now;

void Schedule::AskSoon() {
  if (!is_wanted_soon_.exchange(true)) bell_.Ring();  // Which cannot fail, so errno stays.
}

uint32_t Schedule::AskNow() {
  const uint32_t request = asked_.fetch_add(1) + 1;
  bell_.Ring();
  return request;
}

void Schedule::WaitFor(uint32_t request, uint64_t deadline_ns) const {
  WaitOn(bell_, deadline_ns, [&] {
    return !is_running_.load() || static_cast<int32_t>(answered_.load() - request) >= 0;
  });
}

void Schedule::set_running(bool is_running) {
  is_running_.store(is_running);
  bell_.Ring();
}

Schedule::Turn::Turn(Schedule& schedule, uint64_t period_ns) : schedule_(schedule) {
  const auto is_asked = [&] { return schedule.asked_.load() != schedule.answered_.load(); };
  if (schedule.began_at_ns_ != 0) {
    WaitOn(schedule.bell_, schedule.rested_at_ns_, is_asked);
    WaitOn(schedule.bell_, schedule.began_at_ns_ + period_ns,
           [&] { return is_asked() || schedule.is_wanted_soon_.load(); });
  }
  request_ = schedule.asked_.load();
  schedule.is_wanted_soon_.store(false);
  schedule.began_at_ns_ = Now();
}

Schedule::Turn::~Turn() {
  // A slow driver gets a rest nine times as long as the sample took.
  constexpr uint64_t kRestFactor = 9;
  constexpr uint64_t kLeastRest = 10 * recorder::kMillisecond;
  constexpr uint64_t kMostRest = 5 * recorder::kSecond;
  const uint64_t now = Now();
  schedule_.rested_at_ns_ =
      now + std::clamp((now - schedule_.began_at_ns_) * kRestFactor, kLeastRest, kMostRest);
  schedule_.answered_.store(request_);
  schedule_.bell_.Ring();
}

uint64_t ThreadTimeNs() {
  timespec used = {};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return (used.tv_sec * recorder::kSecond) + used.tv_nsec;
}

}  // namespace vramshim::shim
