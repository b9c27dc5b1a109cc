// Looking after the node-local folders of processes that have ended. Only files that carry our
// names and our headers are ever removed, and no symbolic link to a folder is followed.
#pragma once

#include "recorder/files.h"

namespace vramshim::recorder {

// Moves what a dead process left in its node-local folder to its real one.
bool Collect(const Path& local_folder, const Path& folder);

// For a node-local folder whose contents are all in the real one.
void RemoveLocalFolder(const Path& local_folder);

// Collects for every dead process under `local_root`.
void CollectAbandoned(const Path& local_root);

}  // namespace vramshim::recorder
