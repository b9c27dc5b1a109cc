// Turns a profiler's trace into events.
#pragma once

#include <cstdint>
#include <vector>

#include "reader/input/event.h"
#include "reader/input/kineto/trace.h"

namespace vramshim::kineto {

struct TraceEvents {
  std::vector<Event> events;  // With ids in the trace's Symbols.
  int64_t first_time_ns = 0;  // As the trace counts time.
  bool starts_late = false;
  bool has_addresses = true;
  bool has_totals = true;
};

TraceEvents MakeEvents(Trace& trace);

}  // namespace vramshim::kineto
