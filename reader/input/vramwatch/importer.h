// The .vram files of vramwatch.
#pragma once

#include "reader/input/import/importer.h"

namespace vramshim::vramwatch {

// Its "MB" is decimal.
inline constexpr double kMegabyte = 1e6;

bool Recognises(std::string_view head);
absl::StatusOr<ImportedSources> Open(const std::string& path, const ImportOptions& options);

}  // namespace vramshim::vramwatch
