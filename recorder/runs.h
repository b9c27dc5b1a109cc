// The recordings in a folder, as runs: the processes of a job that worked together. A job has
// several runs if it was restarted, or if one launch followed another under its name.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "recorder/job_folders.h"
#include "recorder/outcome.h"
#include "recorder/pages.h"

namespace vramshim::recorder {

enum class Fate : uint8_t {
  kRemoved,
  kKept,
  kKeptRunning,
  kKeptNewestFailure,
  kNotRemovable,
  kKeptNewestOom,
  kKeptFirstCause,
  kKeptMayBeSuspended,
};

struct Run {
  uint32_t job = 0;  // For Runs::Name.
  uint32_t first_process = 0;
  uint32_t process_count = 0;
  uint64_t bytes = 0;
  uint64_t start_unix_ns = 0;
  uint64_t last_active_unix_ns = 0;
  uint64_t attempt = 0;
  Outcome outcome = Outcome::kHealthy;
  bool running = false;
  bool may_be_suspended = false;
  Fate fate = Fate::kKept;
};

struct RunProcess {
  uint32_t name;  // For Runs::Name.
  ProcessSummary summary;
  Judgement judgement;
};

// From the name of a process's folder, which has it before any record does.
std::optional<uint32_t> RankInName(std::string_view process);

class Runs {
 public:
  // False if memory ran out. `own_folder` is that of a process that runs, even if it has no file
  // yet.
  bool List(const JobFolders& folders, const Path& own_folder);

  // Those of one job are next to each other, in the order in which they began.
  std::span<Run> all() const { return {runs_.begin(), runs_.size()}; }
  std::span<Run> OfSameJob(const Run& run) const;
  std::span<const RunProcess> ProcessesOf(const Run& run) const {
    return {processes_.begin() + run.first_process, run.process_count};
  }
  const char* Name(uint32_t name) const { return &names_[name]; }

 private:
  uint32_t AddName(std::string_view name);
  void AddJob(std::string_view job, const Path& folder, const Path& own_folder);
  void AddProcess(std::string_view name, const ProcessSummary& summary, Judgement judgement);
  bool BeginsAnother(const Run& run, const RunProcess& process) const;
  bool MayBeSuspended(const Run& run) const;

  OutlineReader reader_;
  Pages<char> names_;
  Pages<RunProcess> processes_;
  Pages<Run> runs_;
  bool is_whole_ = true;
};

}  // namespace vramshim::recorder
