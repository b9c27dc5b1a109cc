// What `top --by library` shows.
#pragma once

#include <vector>

#include "reader/analysis/moments/library_holders.h"
#include "reader/analysis/moments/moment.h"
#include "reader/output/json/writer.h"
#include "reader/output/text/writer.h"

namespace vramshim {

struct LibrariesReport {
  const ProcessInfo& process;
  const StateAtMoment& state;
  Sites& sites;
  std::vector<ByLibrary> devices;  // For each of state.devices.
};

void WriteLibraries(const LibrariesReport& report, JsonWriter& json);
void WriteLibraries(const LibrariesReport& report, TextWriter& out);

}  // namespace vramshim
