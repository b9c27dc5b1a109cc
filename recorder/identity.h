// Which process a file belongs to, and whether it still runs.
#pragma once

#include <cstdint>

#include "recorder/files.h"
#include "recorder/format.h"

namespace vramshim::recorder {

// With everything but the fields that differ from file to file.
format::FileHeader DescribeThisProcess();

format::FileHeader HeaderForFile(format::FileHeader process, format::FileType type,
                                 uint64_t segment);

// Whether it was started on this machine since it last booted, in whichever container.
bool IsOfThisBoot(const format::FileHeader& header);

// Whether the header's process can be looked up from here.
bool IsOnThisHost(const format::FileHeader& header);

// On its own host the process table decides. Elsewhere it runs while its heartbeat is young, or
// while it shows its presence in `folder`.
bool IsRunning(const format::FileHeader& header, uint64_t heartbeat_unix_ns, const Path& folder);

}  // namespace vramshim::recorder
