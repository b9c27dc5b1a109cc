// What the headers of a process's files say about it.
#pragma once

#include <cstdint>

#include "recorder/files.h"
#include "recorder/format.h"

namespace vramshim::recorder {

struct ProcessSummary {
  uint64_t bytes = 0;
  uint64_t start_unix_ns = 0;
  uint64_t last_active_unix_ns = 0;
  uint64_t sealed_ooms = 0;  // Of a framework's allocator.
  format::Ending ending = {};
  bool running = false;
  // It gave no ending, its heartbeat has stopped, and it cannot be looked up from here. A process
  // that was killed and one that is suspended both look like this.
  bool silent = false;

  bool ended() const { return ending.kind != format::EndKind::kNone; }
};

// Without a finished file, the folder is not known to be ours and has no bytes.
ProcessSummary SummariseProcess(const Path& folder);

}  // namespace vramshim::recorder
