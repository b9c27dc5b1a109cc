// What `segments` shows.
#pragma once

#include <string>

#include "reader/analysis/moments/moment.h"
#include "reader/analysis/program/sites.h"
#include "reader/output/json/writer.h"
#include "reader/output/text/writer.h"

namespace vramshim {

struct SegmentsReport {
  const ProcessInfo& process;
  const StateAtMoment& state;
  Sites& sites;
  size_t limit = SIZE_MAX;  // Segments for each device. Those with the most free bytes are kept.
};

// "expandable, pool (0, 1)". Empty for an ordinary segment.
std::string DescribeTraits(const Segment& segment, const DeviceSnapshot& device);
// Its tensor's name, or else its line and module.
std::string NameBlock(const Block& block, const Categories& categories, Sites& sites);

void WriteSegments(const SegmentsReport& report, JsonWriter& json);
void WriteSegments(const SegmentsReport& report, TextWriter& out);

}  // namespace vramshim
