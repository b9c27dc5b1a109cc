#include "reader/cli/selection.h"

#include <algorithm>
#include <tuple>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "reader/analysis/process.h"
#include "reader/analysis/ranks/attempts.h"
#include "reader/analysis/units.h"
#include "reader/input/parallel.h"

namespace vramshim {
namespace {

using RankRanges = std::vector<Interval<uint64_t>>;

absl::StatusOr<RankRanges> ParseRanks(const std::vector<std::string>& lists) {
  RankRanges ranges;
  for (const std::string& list : lists) {
    for (const std::string_view item : absl::StrSplit(list, ',')) {
      const auto range = ParseInterval(item);
      if (!range) {
        return absl::InvalidArgumentError(
            absl::StrCat("--rank takes ranks such as 3 or 0,2-5, not '", list, "'."));
      }
      ranges.push_back(*range);
    }
  }
  return ranges;
}

bool Passes(const ProcessInfo& info, const RankRanges& ranks, std::optional<uint64_t> pid) {
  const auto has_rank = [&](const auto& range) { return info.rank && range.Contains(*info.rank); };
  return (ranks.empty() || std::ranges::any_of(ranks, has_rank)) &&
         (!pid || (info.pid && std::cmp_equal(*info.pid, *pid)));
}

std::string FirstFew(std::vector<std::string> names) {
  constexpr size_t kFew = 6;
  if (names.size() <= kFew) return absl::StrJoin(names, ", ");
  const size_t rest = names.size() - kFew;
  names.resize(kFew);
  return absl::StrCat(absl::StrJoin(names, ", "), " and ", rest, " more (see `info`)");
}

absl::Status NoSuchProcess(const Job& job, const Arguments& arguments) {
  std::string asked;
  for (const std::string_view option : {"--attempt", "--rank", "--pid"}) {
    if (const auto value = arguments.Text(option))
      absl::StrAppend(&asked, " ", option, " ", *value);
  }
  std::vector<std::string> names;
  for (const auto& process : job.processes) names.push_back(ProcessName(process->info()));
  const size_t attempts = std::ranges::max(NumberAttempts(Selection{&job}.Members())) + 1;
  return absl::NotFoundError(absl::StrCat(
      "No process matches", asked, ". Job ", job.id, " has ", FirstFew(names),
      attempts > 1 || arguments.Has("--attempt") ? ", in " + Counted(attempts, "attempt") : "",
      "."));
}

// Empty if nothing went wrong.
std::string_view Misfortune(const Selection& job) {
  const auto any = [&](auto test) {
    return std::ranges::any_of(job.processes,
                               [&](const Source* each) { return test(each->info()); });
  };
  if (any([](const ProcessInfo& info) { return info.ooms != 0; })) return "ran out of memory";
  return any(EndedBadly) ? "ended badly" : "";
}

}  // namespace

std::vector<const ProcessInfo*> Selection::Members() const {
  std::vector<const ProcessInfo*> members;
  for (const auto& process : job->processes) members.push_back(&process->info());
  return members;
}

absl::StatusOr<std::vector<Selection>> SelectJobs(const Catalog& catalog,
                                                  const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const RankRanges ranks, ParseRanks(arguments.All("--rank")));
  const std::optional<std::string> id = arguments.Text("--job");
  const std::optional<uint64_t> pid = arguments.Number("--pid");
  const std::optional<uint64_t> attempt = arguments.Number("--attempt");
  std::vector<Selection> selections;
  std::vector<std::string> ids;
  const Job* newest = nullptr;
  for (const Job& job : catalog.jobs) {
    ids.push_back(job.id);
    if (id && job.id != *id) continue;
    if (newest == nullptr) newest = &job;
    Selection selection{&job};
    const auto attempts = attempt ? NumberAttempts(selection.Members()) : std::vector<size_t>();
    for (size_t i = 0; i < job.processes.size(); ++i) {
      if (attempt && attempts[i] + 1 != *attempt) continue;
      Source& process = *job.processes[i];
      if (Passes(process.info(), ranks, pid)) selection.processes.push_back(&process);
    }
    if (!selection.processes.empty()) selections.push_back(std::move(selection));
  }
  if (newest == nullptr) {
    return absl::NotFoundError(
        absl::StrCat("There is no job ", id.value_or(""), " here, only ", FirstFew(ids), "."));
  }
  if (selections.empty()) return NoSuchProcess(*newest, arguments);
  return selections;
}

std::string DescribeChoice(const std::vector<Selection>& jobs) {
  std::string text = absl::StrCat("This is ", jobs[0].job->id, ", the newest of ",
                                  Counted(jobs.size(), "job"), ".");
  // A script that tries again starts a new job, which must not hide the one that crashed.
  const auto unlucky = std::find_if(jobs.begin() + 1, jobs.end(),
                                    [](const Selection& job) { return !Misfortune(job).empty(); });
  if (unlucky != jobs.end()) {
    absl::StrAppend(&text, " An earlier one, ", unlucky->job->id, ", ", Misfortune(*unlucky), ".");
  }
  return text + " `info` lists them, and --job chooses.";
}

absl::Status NoSuchDevice(int device) {
  return absl::NotFoundError(
      absl::StrCat("No process used GPU ", device, ". `info` lists the devices of each."));
}

size_t ThreadCount(const Arguments& arguments) {
  constexpr uint64_t kMost = 256;
  const uint64_t asked = arguments.Number("--threads").value_or(0);
  return asked == 0 ? PoliteThreadCount() : std::min(asked, kMost);
}

Source& MostTelling(const std::vector<Source*>& processes, std::optional<int> device) {
  return **std::ranges::min_element(processes, {}, [&](const Source* source) {
    const ProcessInfo& info = source->info();
    const int64_t end = EndedBadly(info) ? info.start_unix_ns.value_or(0) + info.duration_ns : 0;
    return std::tuple(device && !info.device_facts.contains(*device), info.ooms == 0,
                      !EndedBadly(info), end);
  });
}

}  // namespace vramshim
