// Bringing what a dead process left in its spool to its folder.
#pragma once

#include <cstdint>
#include <string_view>

#include "recorder/files.h"
#include "recorder/format.h"

namespace vramshim::recorder {

// What to do about a spool that someone else is collecting.
enum class IfTaken : uint8_t { kWait, kSkip };

// Whether `folder` has a sealed file of that process.
bool HoldsRecording(const Path& folder, const format::FileHeader& process);

// Moves the contents of a spool whose process has ended to `folder`, and removes it. If that
// fails, the spool stays and the call can be repeated. Returns whether the spool has gone.
bool CollectSpool(const Path& spool, const Path& folder, IfTaken if_taken);

// Collects for each of this user's dead processes on the node whose folder's path starts with
// `prefix`. Any other folder may lie on a disk that hangs, so it is not touched. A spool that stays
// waits for a reader, within limits of age and memory.
void CollectSpools(const Path& local_root, std::string_view prefix, IfTaken if_taken);

}  // namespace vramshim::recorder
