// Finds the recorded processes under the paths that the user gave.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "reader/input/import/importer.h"
#include "reader/input/source.h"

namespace vramshim {

struct Job {
  // No other job of the catalog has it. Among namesakes it is "481516@ada", and `job` in each
  // process's info is still the id that was recorded.
  std::string id;
  std::vector<std::unique_ptr<Source>> processes;  // By rank, then by start.
};

struct Catalog {
  std::vector<Job> jobs;  // Newest first. Never empty.
  // Files that look like recordings but belong to no readable process.
  std::vector<Damage> unreadable;
  // Other tools' files, of which a process may have several.
  std::vector<std::string> imported_files;
};

// A path is a folder of recordings, a job's or a process's folder, or a file. A folder with no
// recording is searched for other tools' files. An error's message is ready for the user, and says
// whether the path is missing, empty, foreign or too new.
absl::StatusOr<Catalog> OpenCatalog(std::span<const std::string> paths,
                                    const ImportOptions& options = {}, size_t threads = 1);

}  // namespace vramshim
