#include "reader/analysis/ranks/comparison.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "reader/analysis/process/process.h"
#include "reader/analysis/ranks/parts.h"
#include "recorder/fact_names.h"

namespace vramshim {
namespace {

void AddIfKnown(std::optional<uint64_t>& sum, std::optional<uint64_t> part) {
  if (part) sum = sum.value_or(0) + *part;
}

RankRow RowFor(Digest digest) {
  RankRow row{.digest = std::move(digest)};
  row.host = FindFact(row.info().facts, fact::kHost).value_or("");
  for (const DeviceDigest& device : row.digest.devices) {
    row.peak = std::max(row.peak, device.peak);
    AddIfKnown(row.outside, device.outside);
    AddIfKnown(row.context, device.context);
  }
  return row;
}

// Preemptions and time limits end attempts too, and say less than a crash.
int Interest(const Attempt& attempt, const std::vector<RankRow>& rows) {
  if (!attempt.ended_by) return attempt.first_failure ? 1 : 0;
  if (attempt.ended_by->oom) return 5;
  if (Crashed(rows[attempt.ended_by->row].info())) return 4;
  return attempt.ended_by->certainty == Certainty::kUncertain ? 2 : 3;
}

int64_t MostGrowth(const RankRow& row) {
  int64_t most = 0;
  for (const DeviceDigest& device : row.digest.devices) most = std::max(most, device.growth);
  return most;
}

}  // namespace

size_t RankComparison::RowOf(const ProcessInfo& info) const {
  return std::ranges::find(rows, &info, [](const RankRow& row) { return row.digest.info; }) -
         rows.begin();
}

RankComparison Compare(std::string job, const std::vector<const ProcessInfo*>& members,
                       std::vector<Digest> digests) {
  const JobAttempts found = FindAttempts(members);
  RankComparison result{
      .job = std::move(job), .attempt_count = found.all.size(), .outlines = found.all};

  std::map<size_t, std::vector<size_t>> rows_of;
  for (Digest& digest : digests) {
    rows_of[found.index_of.at(digest.info)].push_back(result.rows.size());
    result.rows.push_back(RowFor(std::move(digest)));
  }
  for (const auto& [number, rows] : rows_of) {
    for (const size_t row : rows) result.rows[row].attempt = result.attempts.size();
    std::vector<const ProcessInfo*> own;
    for (const size_t index : found.all[number].members) own.push_back(members[index]);
    Attempt attempt{.number = number + 1,
                    .ranks = ListRanks(own),
                    .is_whole = rows.size() == own.size(),
                    .rows = rows};
    AlignClocks(attempt, result.rows);
    FindFirstCause(attempt, result.rows);
    JoinGpus(attempt, result.rows);
    FindOutliers(attempt, result.rows);
    result.attempts.push_back(std::move(attempt));
  }
  const auto interest = [&](const Attempt& attempt) { return Interest(attempt, result.rows); };
  const auto most = std::ranges::max_element(result.attempts, {}, interest);
  result.focus = interest(*most) == 0 ? result.attempts.size() - 1 : most - result.attempts.begin();
  return result;
}

std::vector<size_t> TellingRows(const RankComparison& comparison, size_t limit) {
  std::vector<size_t> chosen;
  const auto add = [&](size_t row) {
    if (chosen.size() < limit && std::ranges::count(chosen, row) == 0) chosen.push_back(row);
  };
  const auto add_causes = [&](const Attempt& attempt) {
    if (attempt.ended_by) add(attempt.ended_by->row);
    if (attempt.first_failure) add(attempt.first_failure->row);
  };
  const std::vector<RankRow>& rows = comparison.rows;
  const Attempt& attempt = comparison.focused();
  const auto add_most = [&](auto measure) {
    add(std::ranges::max(attempt.rows, {}, [&](size_t row) { return measure(rows[row]); }));
  };
  add_causes(attempt);
  // The earliest OOM that ended its process, even where another process had died before it.
  add_most([](const RankRow& row) {
    const std::vector<OomDigest>& ooms = row.digest.ooms;
    if (ooms.empty()) return std::tuple(false, false, int64_t{0});
    return std::tuple(true, ooms.back().caught != true, -row.offset_ns - ooms.back().mark.time_ns);
  });
  add_most([](const RankRow& row) { return row.peak; });
  add_most(MostGrowth);
  for (const SharedGpu& gpu : attempt.shared_gpus) {
    const auto intrudes = [](const GpuUser& user) { return user.intrusion.has_value(); };
    const auto intruder = std::ranges::find_if(gpu.users, intrudes);
    if (intruder == gpu.users.end()) continue;
    add(intruder->row);
    break;
  }
  if (!attempt.outliers.empty()) add(attempt.outliers.front().row);
  add_causes(comparison.attempts.back());
  for (const Outlier& outlier : attempt.outliers) add(outlier.row);
  return chosen;
}

}  // namespace vramshim
