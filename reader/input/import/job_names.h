// Tells which imported files are the ranks of one job.
#pragma once

#include "reader/input/import/importer.h"

namespace vramshim {

// Supplies each missing rank that the file names give, and then each empty job. Files of one
// format and folder that have ranks become one job; any other file is a job of its own.
void NameRanksAndJobs(const ImportedSources& sources);

}  // namespace vramshim
