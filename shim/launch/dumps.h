// The folder of --oom-dump-dir.
#pragma once

#include <string>

#include "shim/launch/options.h"

namespace vramshim::launch {

// A path in it that no other run uses, and that tells nothing about the host or the user.
std::string NewDumpPath(const DumpOptions& options);

// Removes the oldest bundles until the rest are within the caps. Neither `just_written` nor the
// newest ever goes, nor a file with a name that NewDumpPath would not give.
void TrimDumps(const DumpOptions& options, const std::string& just_written);

}  // namespace vramshim::launch
