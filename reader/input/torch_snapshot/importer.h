// PyTorch's memory snapshots, as torch.cuda.memory._dump_snapshot() writes them.
#pragma once

#include "reader/input/import/importer.h"

namespace vramshim::torch_snapshot {

bool Recognises(std::string_view head);
absl::StatusOr<ImportedSources> Open(const std::string& path, const ImportOptions& options);

}  // namespace vramshim::torch_snapshot
