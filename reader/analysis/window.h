// A stretch of a process that the user names, and the state within it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "reader/analysis/moment.h"
#include "reader/analysis/units.h"

namespace vramshim {

struct WindowEdge {
  enum class Kind : uint8_t { kTime, kStep, kEvent, kMark };
  Kind kind = Kind::kTime;
  uint64_t number = 0;  // Nanoseconds from the first event, a step or a sequence number.
  std::string text;     // As the user wrote it.
};

// "step:N", "mark:TEXT", "event:N" or seconds. `option` is for the error.
absl::StatusOr<WindowEdge> ParseWindowEdge(std::string_view option, std::string_view text);

// Without one of them, it reaches to that end of the recording.
struct WindowEdges {
  std::optional<WindowEdge> from, to;
};

// Nothing if either edge has to be looked for among the events.
std::optional<Interval<int64_t>> TimesOf(const WindowEdges& window);

struct FoundWindow {
  Interval<int64_t> elapsed_ns;
  // Of the last event before it and the last in it. Many events can have the same time.
  Position start = 0;
  Position stop = 0;
};

// Takes a pass over the events.
absl::StatusOr<FoundWindow> FindWindow(const Reading& reading, const WindowEdges& window);

// `moment` is the window's peak or its end. The figures are those of the whole process, but what
// was allocated before the window is left out of the contents.
absl::StatusOr<StateAtMoment> FindStateWithin(const Reading& reading, const WindowEdges& window,
                                              const Moment& moment, std::optional<int> device);

}  // namespace vramshim
