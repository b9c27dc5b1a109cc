#include "reader/cli/window_options.h"

#include <utility>

#include "absl/strings/str_cat.h"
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
  const bool is_one = selection.processes.size() == 1;
  std::vector<Interval<int64_t>> windows;
  for (Source* source : selection.processes) {
    absl::StatusOr<Interval<int64_t>> window = ReadWindow(call, *source);
    if (!is_one && absl::IsNotFound(window.status())) {
      if (!call.device() || source->info().device_facts.contains(*call.device())) {
        return absl::NotFoundError(absl::StrCat(window.status().message(),
                                                " Each process is cut at its own moment: choose "
                                                "among them with --rank, or give seconds."));
      }
      window = Interval<int64_t>{0, INT64_MAX};  // It has nothing on that GPU to cut.
    }
    if (!window.ok()) return window.status();
    windows.push_back(*window);
  }
  return windows;
}

}  // namespace vramshim
