// What `prune` shows.
#pragma once

#include "reader/output/json/writer.h"
#include "reader/output/text/writer.h"
#include "recorder/runs.h"

namespace vramshim {

struct Pruning {
  struct Run {
    std::string job;
    recorder::Run summary;
  };
  struct Folder {
    std::string path;
    std::vector<Run> runs;  // Oldest first.
  };
  uint64_t max_total = 0;  // For each folder.
  bool dry_run = false;
  std::vector<Folder> folders;
};

void WritePruning(const Pruning& pruning, JsonWriter& json);
void WritePruning(const Pruning& pruning, TextWriter& out);

}  // namespace vramshim
