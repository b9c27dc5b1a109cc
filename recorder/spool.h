// A process's spool: the folder, in the node's memory where there is one, that has its live
// segments and its newest sealed files. Those files are a trimmed recording in their own right.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "recorder/files.h"
#include "recorder/format.h"
#include "recorder/placement.h"

namespace vramshim::recorder {

// The folders that hold spools, best first. The last lies in the process's own folder.
Path SharedMemorySpools(uid_t user);
Path LocalSpools(const Path& local_root);
inline constexpr char kInnerSpools[] = ".spool";

// The name comes from the header alone, so any copy of the recording leads to it.
Path SpoolIn(const Path& spools, const format::FileHeader& process);

// What whoever collects a spool needs to know. Its file is locked for as long as the process lives.
struct SpoolLabel {
  format::FileHeader process;
  uint64_t budget;
  uint64_t opened;    // Nonzero once `folder` has had a file. If it has none now, it was removed.
  char folder[4096];  // Where the files belong.
};

// Makes the folder and its label, and takes the lock.
bool MakeSpool(const Placement& placement);
// After a change to the placement.
void RelabelSpool(const Placement& placement);
bool HasLabel(const Path& spool);
bool ReadLabel(const Path& spool, SpoolLabel& label);

// Holds in any container that sees the spool, whatever its process table shows.
bool IsAbandoned(const Path& spool);

void RemoveSpool(const Path& spool);

}  // namespace vramshim::recorder
