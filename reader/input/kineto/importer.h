// The Chrome traces of torch.profiler, which its Kineto library writes.
#pragma once

#include "reader/input/import/importer.h"

namespace vramshim::kineto {

bool Recognises(std::string_view head);
absl::StatusOr<ImportedSources> Open(const std::string& path, const ImportOptions& options);

}  // namespace vramshim::kineto
