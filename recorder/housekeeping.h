// Looking after the folders of processes that have ended. Only files that carry our names and
// our headers are ever removed, and no symbolic link to a folder is followed.
#pragma once

#include <cstdint>

#include "recorder/files.h"

namespace vramshim::recorder {

struct JobSummary {
  uint64_t bytes = 0;
  uint64_t last_active_unix_ns = 0;
  bool running = false;
  bool failed = false;  // An OOM, a kill or a nonzero exit status, in any process.
};

// Without a finished file, the folder is not known to be ours and has no bytes.
JobSummary SummariseProcess(const Path& folder);

enum class Fate : uint8_t { kRemoved, kKept, kKeptRunning, kKeptNewestFailure, kNotRemovable };

struct PruneOptions {
  uint64_t max_total = 0;
  bool dry_run = false;
  const Path* spared_job = nullptr;  // Counts as running.
  // Told about every job, oldest first.
  void (*report)(void* context, const char* job, const JobSummary& summary, Fate fate) = nullptr;
  void* context = nullptr;
};

// Removes finished jobs from `root` until the rest fit: healthy ones first, each oldest first.
// Running jobs and the newest failure stay, whatever their size.
void Prune(const Path& root, const PruneOptions& options);

// Moves what a dead process left in its node-local folder to its real one.
bool Collect(const Path& local_folder, const Path& folder);

// For a node-local folder whose contents are all in the real one.
void RemoveLocalFolder(const Path& local_folder);

// Collects for every dead process under `local_root`.
void CollectAbandoned(const Path& local_root);

}  // namespace vramshim::recorder
