// The process's one recorder: its life. writer.h writes records and definitions.h interns.
// Nothing here changes errno.
#pragma once

#include <cstdint>

#include "recorder/format.h"

namespace vramshim::recorder {

inline constexpr uint64_t kMinBudget = uint64_t{16} << 20;

// The values of VRAMSHIM_STAGING. Every recording is staged, whichever is given.
enum class Staging : uint8_t { kOnNetworkFileSystems, kAlways, kNever };

// Start copies the strings.
struct Options {
  const char* root;     // Absolute. The recording goes to root/job/process.
  const char* job;      // A file name.
  const char* process;  // A file name that no other process uses.
  // Absolute and node-local. Stands in for `root` when that cannot be written.
  const char* local_root;
  uint64_t max_size = uint64_t{256} << 20;
  uint64_t max_total = 0;  // For all of `root`, and again for `local_root`. Zero for no limit.
  // Where each job has roots of its own: the two above, with kJobMark for the job's name.
  const char* all_roots = nullptr;
  const char* all_local_roots = nullptr;
  const char* keeper = "";  // The program of keeper.h, if there is one.
  // Called on one of the job's threads: at most once with a sentence about what went wrong, and at
  // most once with one about what was removed.
  void (*warn)(const char* message) = nullptr;
};

// Starts the background threads and returns once records can be written. After a failure,
// records are ignored. Call it from one thread, once in a process.
bool Start(const Options& options);

// The job's folder, which holds this process's. Empty before Start.
const char* JobFolder();

// Waits, for a bounded time, until what was written is in the real folder.
void Flush();

// Flushes and leaves one file, for a bounded time. Later records are ignored. Safe in a signal
// handler, and does nothing in a vfork child.
void Finish(int exit_code);

// The same before an exec, but AfterFailedExec takes it back.
void BeforeExec();
void AfterFailedExec();

// For the child's fork handler: lets go of the parent's recording. The child may Start its own.
void DetachAfterFork();

}  // namespace vramshim::recorder
