#include "reader/input/smi/polls.h"

#include <algorithm>
#include <bitset>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace vramshim::smi {
namespace {

constexpr int64_t kSecondNs = 1'000'000'000;
constexpr int64_t kDayNs = 86400 * kSecondNs;
constexpr size_t kMostGpusGuessed = 16;

struct Times {
  std::vector<int64_t> ns;  // Empty if the log has none.
  bool dated = false;
};

// A date such as 01/02/2025 is settled by any other in the log that can be read only one way.
absl::StatusOr<Times> ResolveTimes(const std::deque<Row>& rows, PolledSource& source) {
  if (!rows.front().time) return Times{};
  std::vector<int64_t> day_first;
  std::vector<int64_t> month_first;
  for (const Row& row : rows) {
    const text::Timestamp time = row.time.value_or(text::Timestamp{});
    if (time.day_first) day_first.push_back(*time.day_first);
    if (time.month_first) month_first.push_back(*time.month_first);
  }
  const bool either = day_first.size() == rows.size() && month_first.size() == rows.size();
  const bool same_pace = either && std::ranges::equal(day_first, month_first, [&](auto a, auto b) {
                           return a - day_first[0] == b - month_first[0];
                         });
  if (either ? !same_pace : std::max(day_first.size(), month_first.size()) != rows.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat(source.info().path,
                     " has dates that may begin with the day or with the month. Write them as "
                     "nvidia-smi does, with the year first."));
  }
  const bool ambiguous = either && day_first[0] != month_first[0];
  if (ambiguous) source.SetGap("date", "the log's date may begin with the day or with the month");
  const bool has_date = rows.front().time.value_or(text::Timestamp{}).has_date;
  Times times{std::move(day_first.size() == rows.size() ? day_first : month_first),
              has_date && !ambiguous};
  // Without a date, a clock that falls back by half a day has passed midnight.
  constexpr int64_t kMostDays = 36500;
  for (int64_t i = 1, days = 0; !has_date && i < std::ssize(times.ns); ++i) {
    times.ns[i] = (times.ns[i] % kDayNs) + (days * kDayNs);
    if (times.ns[i] < times.ns[i - 1] - (kDayNs / 2) && ++days < kMostDays) times.ns[i] += kDayNs;
    days = std::min(days, kMostDays);
  }
  return times;
}

// nvidia-smi lists its GPUs in a burst, and then waits.
bool ComesInBursts(const std::vector<int64_t>& times, size_t length) {
  size_t bursts = 0;
  size_t clear = 0;
  for (size_t next = length; next < times.size(); next += length, ++bursts) {
    const int64_t within = times[next - 1] - times[next - length];
    if (times[next] - times[next - 1] > within + (within / 2)) ++clear;
  }
  return bursts != 0 && clear * 10 >= bursts * 9;
}

// Each run of nvidia-smi in a shell's loop writes the header anew.
bool FollowsHeaders(const std::deque<Row>& rows, size_t length) {
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i].follows_header != (i % length == 0)) return false;
  }
  return rows.size() > length;
}

void GuessDevices(std::deque<Row>& rows, const std::vector<int64_t>& times, PolledSource& source) {
  size_t count = 1;
  for (size_t length = 2; count == 1 && length <= kMostGpusGuessed; ++length) {
    if (ComesInBursts(times, length) || FollowsHeaders(rows, length)) count = length;
  }
  for (size_t i = 0; i < rows.size(); ++i) rows[i].device = i % count;
  source.SetGap("index",
                count == 1 ? "the log has no index column, and is read as one GPU's"
                           : absl::StrCat("the log has no index column. Its rows come ", count,
                                          " at a time, and are read as ", count, " GPUs in turn"));
}

// A round ends when a GPU comes again.
std::vector<int64_t> CountRounds(const std::deque<Row>& rows) {
  std::vector<int64_t> times;
  std::bitset<256> seen;
  int64_t time = 0;
  for (const Row& row : rows) {
    if (seen[row.device.value_or(0)]) {
      seen.reset();
      time += kSecondNs;
    }
    seen.set(row.device.value_or(0));
    times.push_back(time);
  }
  return times;
}

}  // namespace

absl::Status AddPolls(std::deque<Row> rows, PolledSource& source) {
  ABSL_ASSIGN_OR_RETURN(Times times, ResolveTimes(rows, source));
  if (!rows.front().device) GuessDevices(rows, times.ns, source);
  if (times.ns.empty()) {
    times.ns = CountRounds(rows);
    source.SetGap("times", "the log has no times, so its polls are shown one second apart");
  }
  std::bitset<256> sized;
  for (const int64_t time : times.ns) {
    const Row row = rows.front();
    rows.pop_front();
    const uint8_t device = row.device.value_or(0);
    if (!sized[device]) source.SetDeviceBytes(device, row.total);
    sized[device] = sized[device] || row.total != format::kUnknown;
    if (row.used == format::kUnknown) continue;
    source.AddDevice({time, device}, row.used, row.free, row.total, row.busy);
  }
  source.Finish("nvidia-smi");
  if (!times.dated) source.mutable_info().start_unix_ns.reset();
  return absl::OkStatus();
}

}  // namespace vramshim::smi
