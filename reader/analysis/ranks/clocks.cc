// Puts an attempt's rows on one clock. Ranks that train together end each step together, so a
// host whose steps all seem to end later by the same time has a clock that is ahead. With steps of
// 2 s, a host whose steps end 30 s after those of most hosts is set back by 30 s. One that lags by
// less than a step is left alone.
#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "reader/analysis/process/process.h"
#include "reader/analysis/ranks/parts.h"
#include "reader/input/vseg/recording.h"

namespace vramshim {
namespace {

constexpr uint64_t kLongestUptimeNs = uint64_t{1} << 61;  // Sums of times then cannot overflow.

using Rows = std::vector<RankRow*>;

// The wall clock may be set between the starts of two processes. The monotonic one cannot.
void UseMonotonicClock(const Rows& on_one_host) {
  std::map<std::string, int64_t> boots;
  for (RankRow* row : on_one_host) {
    const Facts& facts = row->info().facts;
    const std::optional<std::string> boot = FindFact(facts, vseg::kBootFact);
    const auto start = FindNumber(facts, vseg::kMonotonicStartFact);
    if (!boot || !start || *start > kLongestUptimeNs) continue;
    const auto since_boot = static_cast<int64_t>(*start);
    row->offset_ns =
        since_boot + boots.try_emplace(*boot, row->offset_ns - since_boot).first->second;
  }
}

std::optional<int64_t> StepDuration(const Digest& digest) {
  std::vector<int64_t> durations;
  for (size_t i = 1; i < digest.step_ends.size(); ++i) {
    const Mark& from = digest.step_ends[i - 1];
    const Mark& to = digest.step_ends[i];
    if (to.step == from.step + 1) durations.push_back(to.time_ns - from.time_ns);
  }
  if (durations.empty()) return std::nullopt;
  return Median(std::move(durations));
}

struct Lag {
  int64_t usual_ns = 0;
  int64_t spread_ns = 0;
};

// By how much `row` ends the same steps after `reference`. It takes two steps to see a spread.
std::optional<Lag> LagBehind(const RankRow& reference, const RankRow& row) {
  std::vector<int64_t> lags;
  for (const Mark& end : row.digest.step_ends) {
    const auto same = std::ranges::find(reference.digest.step_ends, end.step, &Mark::step);
    if (same == reference.digest.step_ends.end()) continue;
    lags.push_back(row.offset_ns + end.time_ns - reference.offset_ns - same->time_ns);
  }
  if (lags.size() < 2) return std::nullopt;
  const int64_t usual = Median(lags);
  for (int64_t& lag : lags) lag = std::abs(lag - usual);
  std::ranges::sort(lags);
  // One slow step, such as a checkpoint's, is no sign of drift.
  return Lag{usual, lags[lags.size() * 3 / 4]};
}

const RankRow& Furthest(const Rows& rows) {
  return *std::ranges::max(rows, {}, [](const RankRow* row) { return row->digest.steps; });
}

// How far ahead of the reference's each host's clock seems. Nothing unless ranks keep in step.
std::optional<std::map<std::string, int64_t>> MeasureHosts(const std::map<std::string, Rows>& hosts,
                                                           const RankRow& reference,
                                                           int64_t step_ns) {
  std::map<std::string, int64_t> ahead;
  size_t compared = 0;
  for (const auto& [host, rows] : hosts) {
    std::vector<int64_t> lags;
    for (const RankRow* row : rows) {
      const std::optional<Lag> lag = LagBehind(reference, *row);
      if (!lag) continue;
      if (lag->spread_ns > step_ns) return std::nullopt;
      lags.push_back(lag->usual_ns);
    }
    if (lags.empty()) continue;
    compared += lags.size();
    // Ranks on one host share a clock, so each may be at most a step from the reference.
    if (std::ranges::max(lags) - std::ranges::min(lags) > 2 * step_ns) return std::nullopt;
    ahead[host] = Median(std::move(lags));
  }
  return compared > 1 ? std::optional(ahead) : std::nullopt;
}

void CorrectHosts(const std::map<std::string, Rows>& hosts, const RankRow& reference,
                  Clocks& clocks) {
  const std::optional<int64_t> step_ns = StepDuration(reference.digest);
  const auto ahead = step_ns ? MeasureHosts(hosts, reference, *step_ns) : std::nullopt;
  if (!step_ns || !ahead) return;
  clocks.in_step = true;
  if (hosts.size() > 1 && ahead->size() == hosts.size()) clocks.tolerance_ns = step_ns;
  // Most hosts are right.
  std::vector<int64_t> all;
  for (const auto& [host, ns] : *ahead) all.push_back(ns);
  const int64_t usual = Median(std::move(all));
  for (const auto& [host, ns] : *ahead) {
    if (std::abs(ns - usual) <= *step_ns) continue;
    clocks.corrected.push_back({host, ns - usual});
    for (RankRow* row : hosts.at(host)) row->offset_ns -= ns - usual;
  }
}

}  // namespace

void AlignClocks(Attempt& attempt, std::vector<RankRow>& rows) {
  Rows all;
  std::map<std::string, Rows> hosts;
  for (const size_t index : attempt.rows) {
    RankRow& row = rows[index];
    row.offset_ns = row.info().start_unix_ns.value_or(0);
    all.push_back(&row);
    hosts[row.host].push_back(&row);
  }
  for (const auto& [host, on_it] : hosts) UseMonotonicClock(on_it);
  attempt.clocks.hosts = hosts.size();
  if (hosts.size() == 1) attempt.clocks.tolerance_ns = 0;
  CorrectHosts(hosts, Furthest(all), attempt.clocks);
  const int64_t start = std::ranges::min(all, {}, &RankRow::offset_ns)->offset_ns;
  for (RankRow* row : all) row->offset_ns -= start;
}

}  // namespace vramshim
