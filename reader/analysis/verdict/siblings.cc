// Finds out whether the other process on a GPU was one of the same job.
#include <algorithm>
#include <functional>

#include "reader/analysis/verdict/decide.h"

namespace vramshim {
namespace {

std::optional<uint64_t> Figure(const Finding& finding, std::string_view name) {
  const auto found = std::ranges::find(finding.evidence, name, &Figures::value_type::first);
  return found == finding.evidence.end() ? std::nullopt : found->second;
}

// Those of the job that were on the finding's GPU when its request failed, largest first.
std::vector<GpuUser> FindUsers(const Explanation& explanation, size_t process,
                               const Finding& finding) {
  const RankComparison& job = explanation.comparison;
  const size_t own = job.RowOf(*explanation.processes[process].info);
  const RankRow& row = job.rows[own];
  const std::vector<OomSummary>& ooms = explanation.processes[process].ooms;
  const auto oom = std::ranges::find(ooms, Figure(finding, "oom_number"), &OomSummary::number);
  if (oom == ooms.end()) return {};
  const int64_t when = row.offset_ns + oom->failure.mark.time_ns;
  constexpr int64_t kSignOfLifeNs = 2'000'000'000;
  for (const SharedGpu& gpu : job.attempts[row.attempt].shared_gpus) {
    const auto is_own = [&](const GpuUser& user) {
      return user.row == own && row.digest.devices[user.device].index == finding.device;
    };
    if (std::ranges::none_of(gpu.users, is_own)) continue;
    std::vector<GpuUser> siblings = gpu.users;
    std::erase_if(siblings, [&](const GpuUser& user) {
      const RankRow& other = job.rows[user.row];
      const bool has_left = other.info().ending == Ending::kExited
                                ? other.end_ns() < when
                                : other.end_ns() + kSignOfLifeNs < when;
      return user.row == own || other.offset_ns > when || has_left;
    });
    std::ranges::stable_sort(siblings, std::greater(), &GpuUser::bytes);
    return siblings;
  }
  return {};
}

}  // namespace

std::optional<Siblings> FindSiblings(const Explanation& explanation, size_t process,
                                     const Finding& finding) {
  if (finding.kind != FindingKind::kOtherProcess) return std::nullopt;
  Siblings siblings{FindUsers(explanation, process, finding)};
  for (const GpuUser& user : siblings.users) {
    const std::optional<int64_t> pid = explanation.comparison.rows[user.row].info().pid;
    siblings.bytes += user.bytes.value_or(0);
    siblings.are_to_blame |= pid && Figure(finding, "largest_pid") == static_cast<uint64_t>(*pid);
  }
  siblings.are_to_blame |= siblings.bytes >= finding.bytes.value_or(0) / 2;
  return siblings.users.empty() ? std::nullopt : std::optional(siblings);
}

}  // namespace vramshim
