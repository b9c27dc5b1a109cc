#include "reader/analysis/ranks/attempts.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <numeric>
#include <set>
#include <string>
#include <utility>

#include "reader/analysis/process.h"
#include "recorder/fact_names.h"

namespace vramshim {
namespace {

struct Round {
  std::vector<size_t> members;
  std::map<int, int64_t> rank_ends;
  std::set<std::string> hosts;
  int64_t start = INT64_MAX;
  int64_t end = 0;

  void Add(size_t index, const ProcessInfo& info) {
    const int64_t began = info.start_unix_ns.value_or(0);
    members.push_back(index);
    hosts.insert(FindFact(info.facts, fact::kHost).value_or(""));
    start = std::min(start, began);
    end = std::max(end, began + info.duration_ns);
    if (!info.rank) return;
    rank_ends[*info.rank] = std::max(rank_ends[*info.rank], began + info.duration_ns);
  }
  // A rank's own children share its rank, but overlap with it.
  bool IsOverFor(const ProcessInfo& info) const {
    const auto earlier = info.rank ? rank_ends.find(*info.rank) : rank_ends.end();
    return earlier != rank_ends.end() && info.start_unix_ns > earlier->second;
  }
};

// Each node's launcher counts only the restarts that its own workers caused.
bool AreOneAttempt(const Round& one, const Round& other) {
  return one.start <= other.end && other.start <= one.end &&
         std::ranges::none_of(other.hosts, [&](auto& host) { return one.hosts.contains(host); }) &&
         std::ranges::none_of(other.rank_ends,
                              [&](auto& rank) { return one.rank_ends.contains(rank.first); });
}

uint64_t Count(const ProcessInfo& info, std::string_view name) {
  return FindNumber(info.facts, name).value_or(0);
}

}  // namespace

std::vector<size_t> NumberAttempts(const std::vector<const ProcessInfo*>& members) {
  std::vector<size_t> by_start(members.size());
  std::iota(by_start.begin(), by_start.end(), 0);
  std::ranges::stable_sort(by_start, {}, [&](size_t i) { return members[i]->start_unix_ns; });

  std::map<std::pair<uint64_t, uint64_t>, std::vector<Round>> by_counts;
  for (const size_t index : by_start) {
    const ProcessInfo& info = *members[index];
    auto& rounds = by_counts[{Count(info, fact::kRequeues), Count(info, fact::kRestarts)}];
    if (rounds.empty() || rounds.back().IsOverFor(info)) rounds.emplace_back();
    rounds.back().Add(index, info);
  }

  std::vector<Round> attempts;
  for (const auto& [counts, rounds] : by_counts) {
    for (const Round& round : rounds) {
      const auto same = std::ranges::find_if(
          attempts, [&](const Round& attempt) { return AreOneAttempt(attempt, round); });
      Round& attempt = same != attempts.end() ? *same : attempts.emplace_back();
      for (const size_t index : round.members) attempt.Add(index, *members[index]);
    }
  }
  std::ranges::stable_sort(attempts, {}, &Round::start);
  std::vector<size_t> numbers(members.size());
  for (size_t number = 0; number < attempts.size(); ++number) {
    for (const size_t index : attempts[number].members) numbers[index] = number;
  }
  return numbers;
}

}  // namespace vramshim
