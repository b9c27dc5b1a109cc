#include "recorder/runs.h"

#include <algorithm>
#include <charconv>

#include "recorder/process_files.h"
#include "recorder/threads.h"

namespace vramshim::recorder {
namespace {

// The ranks of one launch begin to use their GPUs within this of one another.
constexpr uint64_t kLongestStart = 600 * kSecond;
// A scheduler suspends a job for as long as the one that displaces it runs.
constexpr uint64_t kLongestSuspension = uint64_t{7} * 24 * 3600 * kSecond;

bool EndedBefore(const ProcessSummary& earlier, const ProcessSummary& later) {
  return !earlier.running && earlier.last_active_unix_ns <= later.start_unix_ns;
}

}  // namespace

std::optional<uint32_t> RankInName(std::string_view process) {
  constexpr std::string_view kPrefix = "rank";
  if (!process.starts_with(kPrefix)) return std::nullopt;
  uint32_t rank = 0;
  const char* const end = process.data() + process.size();
  const auto [after, error] = std::from_chars(process.data() + kPrefix.size(), end, rank);
  return error == std::errc() && after != end && *after == '-' ? std::optional(rank) : std::nullopt;
}

bool Runs::List(const JobFolders& folders, const Path& own_folder) {
  folders.ForEach([&](std::string_view job) { AddJob(job, folders.FolderOf(job), own_folder); });
  if (!is_whole_) return false;
  for (Run& run : runs_) run.may_be_suspended = MayBeSuspended(run);
  return true;
}

std::span<Run> Runs::OfSameJob(const Run& run) const {
  const auto found = std::ranges::equal_range(runs_, run.job, {}, &Run::job);
  return {found.begin(), found.end()};
}

uint32_t Runs::AddName(std::string_view name) {
  const size_t at = names_.size();
  is_whole_ = is_whole_ && names_.Resize(at + name.size() + 1);
  if (is_whole_) std::ranges::copy(name, &names_[at]);
  return at;
}

void Runs::AddProcess(std::string_view name, const ProcessSummary& summary, Judgement judgement) {
  if (!judgement.rank) judgement.rank = RankInName(name);
  const RunProcess process = {AddName(name), summary, judgement};
  is_whole_ = is_whole_ && processes_.Push(process);
}

void Runs::AddJob(std::string_view job, const Path& folder, const Path& own_folder) {
  const size_t first = processes_.size();
  bool lacks_own = own_folder.Parent().view() == folder.view();
  ForEachFolder(folder, [&](std::string_view name) {
    const Path process = folder / name;
    ProcessSummary summary = SummariseProcess(process);
    if (summary.bytes == 0) return;
    if (process.view() == own_folder.view()) {
      summary.running = true;
      lacks_own = false;
    }
    AddProcess(name, summary, JudgeProcess(process, summary, reader_));
  });
  if (processes_.size() == first) return;
  if (lacks_own) {
    const uint64_t now = UnixTimeNs();
    AddProcess(own_folder.c_str() + folder.view().size() + 1,
               {.start_unix_ns = now, .last_active_unix_ns = now, .running = true}, {});
  }
  std::ranges::sort(processes_.begin() + first, processes_.end(), {},
                    [](const RunProcess& process) { return process.summary.start_unix_ns; });

  const uint32_t name = AddName(job);
  for (auto at = static_cast<uint32_t>(first); is_whole_ && at < processes_.size(); ++at) {
    const auto& [process_name, summary, judgement] = processes_[at];
    if (at == first || BeginsAnother(runs_[runs_.size() - 1], processes_[at])) {
      is_whole_ =
          runs_.Push({.job = name, .first_process = at, .start_unix_ns = summary.start_unix_ns});
      if (!is_whole_) return;
    }
    Run& run = runs_[runs_.size() - 1];
    ++run.process_count;
    run.bytes += summary.bytes;
    run.last_active_unix_ns = std::max(run.last_active_unix_ns, summary.last_active_unix_ns);
    run.attempt = std::max(run.attempt, judgement.attempt);
    run.outcome = std::max(run.outcome, judgement.outcome);
    run.running |= summary.running;
  }
}

bool Runs::BeginsAnother(const Run& run, const RunProcess& process) const {
  const Judgement& late = process.judgement;
  const auto held_its_place = [&](const RunProcess& member) {
    return member.judgement.rank == late.rank && EndedBefore(member.summary, process.summary);
  };
  if (std::ranges::any_of(ProcessesOf(run), held_its_place)) return true;
  const uint64_t start = process.summary.start_unix_ns;
  if (run.running || run.last_active_unix_ns > start) return false;
  // A rank may fail before the others have begun.
  const Judgement& early = ProcessesOf(run).back().judgement;
  const bool is_fellow =
      early.rank && late.rank &&
      (!early.world_size || !late.world_size || early.world_size == late.world_size);
  return !is_fellow || start - run.last_active_unix_ns > kLongestStart;
}

bool Runs::MayBeSuspended(const Run& run) const {
  if (run.running || run.last_active_unix_ns + kLongestSuspension < UnixTimeNs()) return false;
  bool is_silent = false;
  for (const auto& [name, summary, judgement] : ProcessesOf(run)) {
    if (summary.silent && !judgement.seen_to_end) {
      is_silent = true;
    } else if (judgement.rank && !summary.running &&
               (!summary.ended() || summary.ending.exit_code != 0)) {
      return false;  // Ranks do not outlive one that is known to have died.
    }
  }
  const auto replaced_it = [&](const Run& other) {
    return &other > &run && other.attempt > run.attempt;
  };
  return is_silent && std::ranges::none_of(OfSameJob(run), replaced_it);
}

}  // namespace vramshim::recorder
