// Logs of `nvidia-smi --query-gpu --format=csv` and of `nvidia-smi dmon`.
#pragma once

#include "reader/input/import/importer.h"

namespace vramshim::smi {

bool Recognises(std::string_view head);
absl::StatusOr<ImportedSources> Open(const std::string& path, const ImportOptions& options);

}  // namespace vramshim::smi
