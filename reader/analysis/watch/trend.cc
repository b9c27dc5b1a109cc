#include "reader/analysis/watch/trend.h"

#include <algorithm>
#include <array>
#include <utility>

namespace vramshim::watch {
namespace {

constexpr size_t kParts = 4;
constexpr size_t kMinSpans = 3 * kParts;
constexpr size_t kMaxSpans = 240;
constexpr int64_t kSecond = 1'000'000'000;
// Of the largest rise between two parts to the smallest.
constexpr uint64_t kMaxUnevenness = 4;

}  // namespace

void Trend::Set(uint64_t bytes) {
  latest_ = bytes;
  open_.lowest = std::min(open_.lowest, bytes);
  open_.highest = std::max(open_.highest, bytes);
}

void Trend::Tick(int64_t time_ns) {
  if (!has_steps_) Close(time_ns, 0, kSecond / 20);
}

void Trend::EndStep(int64_t time_ns, uint32_t step) {
  if (!std::exchange(has_steps_, true)) {
    spans_.clear();
    first_ns_.reset();
  }
  Close(time_ns, step, 0);
}

void Trend::Close(int64_t time_ns, uint32_t step, int64_t least_ns) {
  if (!latest_) return;
  if (!first_ns_) first_ns_ = time_ns;
  // Spans lengthen with the run, so that those kept cover about its later half.
  least_ns =
      std::max<int64_t>(least_ns, (time_ns - *first_ns_) / int64_t{kMaxSpans + (kMaxSpans / 2)});
  if (!spans_.empty() && time_ns - spans_.back().end_ns < least_ns) return;
  open_.end_ns = time_ns;
  open_.step = step;
  spans_.push_back(std::exchange(open_, {}));
  Set(*latest_);
  if (spans_.size() > kMaxSpans) spans_.pop_front();
}

std::optional<Forecast> Trend::ForecastTo(uint64_t limit) const {
  if (spans_.size() < kMinSpans) return std::nullopt;
  const size_t length = spans_.size() / kParts;
  const size_t skipped = spans_.size() % kParts;
  std::array<uint64_t, kParts> floors;
  floors.fill(UINT64_MAX);
  uint64_t highest = open_.highest;
  for (size_t index = 0; index < length * kParts; ++index) {
    const Span& span = spans_[skipped + index];
    floors[index / length] = std::min(floors[index / length], span.lowest);
    if (index / length == kParts - 1) highest = std::max(highest, span.highest);
  }
  uint64_t least = UINT64_MAX;
  uint64_t most = 0;
  for (size_t part = 1; part < kParts; ++part) {
    if (floors[part] <= floors[part - 1]) return std::nullopt;
    least = std::min(least, floors[part] - floors[part - 1]);
    most = std::max(most, floors[part] - floors[part - 1]);
  }
  if (most / kMaxUnevenness > least || spans_.back().lowest <= floors.back()) return std::nullopt;

  // A rising gauge has each part's floor in its first span.
  const Span& from = spans_[skipped];
  const Span& to = spans_[skipped + (length * (kParts - 1))];
  if (to.end_ns <= from.end_ns) return std::nullopt;
  const auto growth = static_cast<double>(floors.back() - floors.front());
  const double rounds = static_cast<double>(limit - std::min(highest, limit)) / growth;
  const auto span_ns = static_cast<double>(to.end_ns - from.end_ns);
  constexpr double kYear = 365.0 * 24 * 3600 * kSecond;
  if (rounds * span_ns > kYear) return std::nullopt;
  Forecast forecast = {static_cast<int64_t>(rounds * span_ns), {}, growth / span_ns * kSecond};
  if (has_steps_) forecast.steps = static_cast<uint64_t>(rounds * (to.step - from.step));
  return forecast;
}

bool Trend::is_established() const {
  constexpr int64_t kLongerThanLoading = 300 * kSecond;
  return has_steps_ ||
         (!spans_.empty() && spans_.back().end_ns - spans_.front().end_ns >= kLongerThanLoading);
}

}  // namespace vramshim::watch
