// What a bundle says about itself.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "reader/analysis/verdict/explain.h"
#include "reader/output/json/writer.h"
#include "reader/output/text/writer.h"

namespace vramshim::bundle {

struct Manifest {
  struct Oom {
    const ProcessInfo* process;
    uint64_t number;
    std::optional<std::string> file;  // None past --max-snapshots, or from a tool that polls.
    bool has_whole_trace = true;
  };

  const Explanation& explanation;
  bool redacted = false;
  std::map<std::string, std::string> packages;
  std::vector<Oom> ooms;
  std::vector<std::pair<std::string, uint64_t>> files;  // With their sizes.
};

// An OOM, caught or not, or anything found above `info`.
bool ShowsMemoryRisk(const Explanation& explanation);

// `path` is the bundle's, for the copy that is printed.
void WriteManifest(const Manifest& manifest, const std::optional<std::string>& path,
                   JsonWriter& json);
void WriteManifest(const Manifest& manifest, const std::string& path, TextWriter& out);

}  // namespace vramshim::bundle
