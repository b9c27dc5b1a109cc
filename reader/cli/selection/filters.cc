#include "reader/cli/selection/filters.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "reader/analysis/process/process.h"
#include "reader/analysis/text/units.h"
#include "reader/cli/verb.h"

namespace vramshim {
namespace {

constexpr std::string_view kKinds =
    "alloc, free, segment, oom, driver, collective, communicator, scope, step, value, mark, label, "
    "lost, sample, or a full name such as segment_free";

absl::Status AddKinds(const Arguments& arguments, const Source& source, HistoryFilter& filter) {
  std::vector<std::string> lists = arguments.All("--kind");
  // Samples are left out of a recording's history, but are most of what a poller has.
  if (lists.empty() && IsPolled(source.info())) lists = {"sample,oom,scope,step"};
  for (const std::string& list : lists) {
    for (const std::string_view name : absl::StrSplit(list, ',')) {
      const std::vector<format::Kind> kinds = KindsNamed(name);
      if (kinds.empty()) return BadValue("--kind", kKinds, name);
      filter.kinds.insert(filter.kinds.end(), kinds.begin(), kinds.end());
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<WindowEdges> ReadWindowEdges(const Arguments& arguments) {
  WindowEdges window;
  for (const auto& [option, edge] : {std::pair("--from", &window.from), {"--to", &window.to}}) {
    if (const std::optional<std::string> text = arguments.Text(option)) {
      ABSL_ASSIGN_OR_RETURN(*edge, ParseMoment(*text, option));
    }
  }
  if (window.from && window.to && window.from->kind == window.to->kind && window.to->is_passed() &&
      window.from->number > window.to->number) {
    return Misuse("--from is later than --to, which leaves nothing. Swap them.");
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

absl::StatusOr<std::optional<Interval<uint64_t>>> ReadStepRange(const Arguments& arguments) {
  const std::optional<std::string> text = arguments.Text("--step");
  const std::optional<Interval<uint64_t>> range = ParseInterval(text.value_or(""));
  if (!text || range) return range;
  return BadValue("--step", "steps such as 7 or 7-9", *text);
}

std::vector<Option> HistoryFilterOptions(const std::vector<Option>& own) {
  std::vector<Option> options = {
      {"--kind", Takes::kText, "KIND,...", kKinds},
      {"--min-size", Takes::kSize, "SIZE", "Only events of at least this size"},
      {"--max-size", Takes::kSize, "SIZE", "Only events of at most this size"},
      {"--address", Takes::kNumber, "ADDRESS", "Only events whose memory includes this address"},
      {"--site", Takes::kText, "TEXT", "Only stacks with this file, file:line or function"},
      {"--stream", Takes::kNumber, "STREAM", "Only this CUDA stream"},
      {"--thread", Takes::kNumber, "ID", "Only this thread"},
      {"--step", Takes::kText, "N[-M]", "Only during these steps, from 1"},
      kFromOption,
      kToOption,
      kAtOption.WithHelp("Stop at end, peak, oom, oom:N, step:N, mark:TEXT, event:N or seconds")};
  options.insert(options.end(), own.begin(), own.end());
  return options;
}

absl::StatusOr<HistoryFilter> MakeHistoryFilter(Invocation& call, Source& source) {
  const Arguments& arguments = call.arguments();
  HistoryFilter filter{.device = call.device(),
                       .address = arguments.Number("--address"),
                       .stream = arguments.Number("--stream"),
                       .thread = arguments.Number("--thread"),
                       .site = arguments.Text("--site").value_or("")};
  ABSL_RETURN_IF_ERROR(AddKinds(arguments, source, filter));
  if (arguments.Has("--min-size") || arguments.Has("--max-size")) {
    filter.size = {arguments.Size("--min-size").value_or(0),
                   arguments.Size("--max-size").value_or(UINT64_MAX)};
  }
  ABSL_ASSIGN_OR_RETURN(const WindowEdges edges, ReadWindowEdges(arguments));
  ABSL_ASSIGN_OR_RETURN(filter.step, ReadStepRange(arguments));
  if (edges.to && arguments.Has("--at")) {
    return Misuse("--to and --at both say where to stop. Give only one.");
  }
  Moment end;
  if (const auto times = TimesOf(edges)) {
    if (times->lowest != 0) filter.elapsed_ns = {times->lowest, INT64_MAX};
    // The end is found as a position, so that the events and the state there agree.
    if (edges.to) end = {Moment::Kind::kTime, edges.to->number};
  } else {
    ABSL_ASSIGN_OR_RETURN(const FoundWindow found,
                          FindWindow(call.Read(source), edges, call.device()));
    filter.after = found.start;
    if (edges.to) filter.until = found.stop;
  }
  ABSL_ASSIGN_OR_RETURN(const Moment moment, call.At(end));
  if (moment.kind != Moment::Kind::kEnd || call.device()) {
    ABSL_ASSIGN_OR_RETURN(const StateAtMoment state,
                          FindState(call.Read(source), moment, call.device()));
    filter.until = std::min(filter.until, state.mark.position);
  }
  return filter;
}

}  // namespace vramshim
