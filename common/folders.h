// Where recordings go.
#pragma once

#include <string_view>

#include "common/text.h"

namespace vramshim::shim {

// VRAMSHIM_DIR with ~, %u and %j filled in. A relative one starts at `start`.
Text RecordingRoot(std::string_view start, std::string_view job_folder_name);

// For readers: the same up to the level that has %j in it. A relative one stays so.
Text RootOfAllJobs();

// This user's folder on the node, for when the other cannot be written.
Text LocalRoot(std::string_view start, std::string_view job_folder_name);

}  // namespace vramshim::shim
