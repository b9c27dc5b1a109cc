#include "reader/cli/window_options.h"

#include <utility>

#include "reader/cli/verb.h"

namespace vramshim {

absl::StatusOr<WindowEdges> ReadWindowEdges(const Arguments& arguments) {
  WindowEdges window;
  for (const auto& [option, edge] : {std::pair("--from", &window.from), {"--to", &window.to}}) {
    if (const std::optional<std::string> text = arguments.Text(option)) {
      ABSL_ASSIGN_OR_RETURN(*edge, ParseMoment(*text, option));
    }
  }
  if (window.from && window.to && window.from->kind == window.to->kind && window.to->is_passed() &&
      window.from->number > window.to->number) {
    return absl::InvalidArgumentError(
        "--from is later than --to, which leaves nothing. Swap them.");
  }
  return window;
}

absl::StatusOr<Interval<int64_t>> ReadWindow(Invocation& call, Source& source) {
  ABSL_ASSIGN_OR_RETURN(const WindowEdges edges, ReadWindowEdges(call.arguments()));
  if (const auto times = TimesOf(edges)) return *times;
  ABSL_ASSIGN_OR_RETURN(const FoundWindow found,
                        FindWindow(call.Read(source), edges, call.device()));
  return found.elapsed_ns;
}

absl::StatusOr<std::vector<Interval<int64_t>>> ReadWindows(Invocation& call,
                                                           const Selection& selection) {
  std::vector<Interval<int64_t>> windows;
  for (Source* source : selection.processes) {
    ABSL_ASSIGN_OR_RETURN(windows.emplace_back(), ReadWindow(call, *source));
  }
  return windows;
}

}  // namespace vramshim
