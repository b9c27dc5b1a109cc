// A trace in Perfetto's own format, for ui.perfetto.dev.
#pragma once

#include <cstdint>
#include <iosfwd>

#include "reader/analysis/program/sites.h"
#include "reader/analysis/views/timeline.h"

namespace vramshim {

// Appends one process's tracks. Each process of a trace needs a `place` of its own, which also
// orders them.
absl::StatusOr<Coverage> WritePerfettoProcess(const Reading& reading,
                                              const TimelineRequest& request, uint32_t place,
                                              Sites& sites, std::ostream& out);

}  // namespace vramshim
