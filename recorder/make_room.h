// Pruning as a process that starts does it.
#pragma once

#include <cstdint>

#include "recorder/files.h"

namespace vramshim::recorder {

// Does nothing unless `own_folder` lies under `roots`, which is a pattern as for JobFolders, or if
// a lower rank sees to it. If anything went, appends a sentence to `news`. Call it on a thread that
// may wait.
void MakeRoom(const Path& roots, const Path& own_folder, uint64_t max_total, Path& news);

}  // namespace vramshim::recorder
