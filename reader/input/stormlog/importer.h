// Stormlog's telemetry files, sinks and bundles.
#pragma once

#include "reader/input/import/importer.h"

namespace vramshim::stormlog {

bool RecognisesFile(std::string_view head);
bool RecognisesFolder(const std::string& folder);
// Of a folder that it recognises, those that are Stormlog's.
std::vector<std::string> FilesIn(const std::string& folder);
absl::StatusOr<ImportedSources> Open(const std::string& path, const ImportOptions& options);

}  // namespace vramshim::stormlog
