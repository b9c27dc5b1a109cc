#include "recorder/pruning.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "recorder/hash.h"
#include "recorder/placement.h"
#include "recorder/process_files.h"
#include "recorder/witness.h"
#include "recorder/witness_file.h"

namespace vramshim::recorder {
namespace {

// Also what ran beside it in its job, such as the finished workers of a process that goes on.
void Keep(const Runs& runs, const Run& kept, Fate fate) {
  const uint64_t until = kept.running ? UINT64_MAX : kept.last_active_unix_ns;
  for (Run& run : runs.OfSameJob(kept)) {
    const bool ran_beside =
        run.start_unix_ns < until && kept.start_unix_ns < run.last_active_unix_ns;
    if (run.fate == Fate::kKept && (&run == &kept || ran_beside)) run.fate = fate;
  }
}

// What fails after an automatic restart often fails because of what went before.
void KeepFirstCause(const Runs& runs, const Run& last) {
  const Run* const first_of_job = runs.OfSameJob(last).data();
  const Run* cause = &last;
  for (const Run* run = &last; run != first_of_job && (run - 1)->attempt < run->attempt;) {
    --run;
    if (run->outcome >= std::max(cause->outcome, Outcome::kKilled)) cause = run;
  }
  if (cause != &last) Keep(runs, *cause, Fate::kKeptFirstCause);
}

void KeepWhatMatters(const Runs& runs, std::span<Run* const> oldest_first) {
  for (const Run& run : runs.all()) {
    if (run.running) Keep(runs, run, Fate::kKeptRunning);
    if (run.may_be_suspended) Keep(runs, run, Fate::kKeptMayBeSuspended);
  }
  for (const Run& run : runs.all()) {
    if (run.running || run.may_be_suspended) KeepFirstCause(runs, run);
  }
  const auto keep_newest = [&](Outcome at_least, Fate fate) {
    for (size_t at = oldest_first.size(); at-- > 0;) {
      const Run& run = *oldest_first[at];
      if (run.running || run.outcome < at_least) continue;
      Keep(runs, run, fate);
      KeepFirstCause(runs, run);
      return true;
    }
    return false;
  };
  if (keep_newest(Outcome::kFailed, Fate::kKeptNewestFailure)) {
    // A launcher that is cancelled may make its workers exit with an error.
    keep_newest(Outcome::kOutOfMemory, Fate::kKeptNewestOom);
  } else {
    keep_newest(Outcome::kKilled, Fate::kKeptNewestFailure);
  }
}

bool RemoveProcess(const Path& folder) {
  const ProcessSummary summary = SummariseProcess(folder);
  if (summary.running) return false;
  bool ok = true;
  // Another job may be pruning too.
  ForEachFile(folder, [&](const OurFile& found) {
    ok &= unlink(found.path.c_str()) == 0 || errno == ENOENT;
  });
  rmdir(folder.c_str());
  return ok;
}

bool RemoveRun(const Runs& runs, const Run& run, const Path& job_folder) {
  bool ok = true;
  for (const RunProcess& process : runs.ProcessesOf(run)) {
    ok &= RemoveProcess(job_folder / runs.Name(process.name));
  }
  return ok;
}

// Those that speak only of removed runs, or all if no run is left.
void RemoveWitnessFiles(const Runs& runs, std::span<const Run> of_job, const Path& folder) {
  Pages<uint64_t> kept;
  Pages<uint64_t> removed;
  for (const Run& run : of_job) {
    for (const RunProcess& process : runs.ProcessesOf(run)) {
      if (!(run.fate == Fate::kRemoved ? removed : kept).Push(process.judgement.witness_hash))
        return;
    }
  }
  std::ranges::sort(kept);
  std::ranges::sort(removed);
  FolderReader reader(folder);
  for (FolderEntry entry{}; reader.Next(entry);) {
    if (!entry.is_file || !entry.name.ends_with(witness::kSuffix)) continue;
    const Path path = folder / entry.name;
    entry.name.remove_suffix(witness::kSuffix.size());
    const uint64_t hash = HashText(entry.name);
    const bool is_spent = kept.size() == 0 || (std::ranges::binary_search(removed, hash) &&
                                               !std::ranges::binary_search(kept, hash));
    if (is_spent && WitnessFile(path).is_ours()) unlink(path.c_str());
  }
}

void ClearUpJobs(const Runs& runs, const JobFolders& folders) {
  for (size_t at = 0; at < runs.all().size();) {
    const std::span<const Run> of_job = runs.OfSameJob(runs.all()[at]);
    at += of_job.size();
    if (std::ranges::count(of_job, Fate::kRemoved, &Run::fate) == 0) continue;
    const char* const job = runs.Name(of_job[0].job);
    RemoveWitnessFiles(runs, of_job, folders.FolderOf(job));
    folders.RemoveIfEmpty(job);
  }
}

}  // namespace

void Prune(const JobFolders& folders, const PruneOptions& options) {
  Runs runs;
  Pages<Run*> oldest_first;
  if (!runs.List(folders, options.own_folder)) return;
  uint64_t total = 0;
  for (Run& run : runs.all()) {
    if (!oldest_first.Push(&run)) return;
    total += run.bytes;
  }
  std::ranges::sort(oldest_first, {}, &Run::last_active_unix_ns);
  KeepWhatMatters(runs, {oldest_first.begin(), oldest_first.size()});

  for (const Outcome at_most : {Outcome::kHealthy, Outcome::kStopped, Outcome::kOutOfMemory}) {
    for (Run* const run : oldest_first) {
      if (total <= options.max_total) break;
      if (run->fate != Fate::kKept || run->outcome > at_most) continue;
      const bool removed =
          options.dry_run || RemoveRun(runs, *run, folders.FolderOf(runs.Name(run->job)));
      run->fate = removed ? Fate::kRemoved : Fate::kNotRemovable;
      if (removed) total -= run->bytes;
    }
  }
  if (!options.dry_run) ClearUpJobs(runs, folders);
  if (options.report == nullptr) return;
  for (const Run* const run : oldest_first)
    options.report(options.context, runs.Name(run->job), *run);
}

}  // namespace vramshim::recorder
