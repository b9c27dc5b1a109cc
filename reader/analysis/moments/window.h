// A stretch of a process that the user names, and the state within it.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "reader/analysis/moments/moment.h"
#include "reader/analysis/text/units.h"

namespace vramshim {

// Without one of them, it reaches to that end of the recording.
struct WindowEdges {
  std::optional<Moment> from, to;
};

// Nothing if either edge has to be looked for among the events.
std::optional<Interval<int64_t>> TimesOf(const WindowEdges& window);

struct FoundWindow {
  Interval<int64_t> elapsed_ns;
  // Of the last event before it and the last in it. Many events can have the same time.
  Position start = 0;
  Position stop = 0;
};

// Takes a pass over the events, and one more for an edge at the peak, an OOM or the end.
absl::StatusOr<FoundWindow> FindWindow(const Reading& reading, const WindowEdges& window,
                                       std::optional<int> device);

// `moment` is the window's peak or its end. The figures are those of the whole process, but what
// was allocated before the window is left out of the contents.
absl::StatusOr<StateAtMoment> FindStateWithin(const Reading& reading, const WindowEdges& window,
                                              const Moment& moment, std::optional<int> device);

}  // namespace vramshim
