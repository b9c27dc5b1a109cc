// Moments in a stream of events.
#pragma once

#include <cstdint>

namespace vramshim {

// How many Events of a stream have been replayed. Unlike sequence numbers, these have no holes.
using Position = uint64_t;

// The moment just after an event.
struct Mark {
  Position position = 0;
  int64_t time_ns = 0;
  uint32_t step = 0;  // Steps completed.
};

}  // namespace vramshim
