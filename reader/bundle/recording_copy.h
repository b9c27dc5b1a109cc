#pragma once

#include <string>

#include "absl/status/status.h"
#include "reader/bundle/redactor.h"
#include "reader/input/source.h"

namespace vramshim::bundle {

// Copies a process's files into a job's folder, as they stand at one moment. `number` tells it
// from the others there. With a redactor all their text is rewritten, and bytes that cannot be
// decoded are left out, which the copy then shows as damage.
absl::Status CopyRecording(const ProcessInfo& process, size_t number, const Redactor* redactor,
                           const std::string& job_folder);

}  // namespace vramshim::bundle
