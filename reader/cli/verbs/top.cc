#include "reader/output/reports/top.h"

#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "reader/analysis/moments/window.h"
#include "reader/cli/verb.h"
#include "reader/cli/window_options.h"
#include "reader/output/reports/groups.h"
#include "reader/output/reports/libraries.h"

namespace vramshim {
namespace {

constexpr size_t kLines = 15;
constexpr size_t kStacks = 5;
constexpr size_t kLinesOfALibrary = 3;
constexpr std::pair<std::string_view, Facet> kFacets[] = {{"category", Facet::kCategory},
                                                          {"phase", Facet::kPhase},
                                                          {"module", Facet::kModule},
                                                          {"op", Facet::kOperator},
                                                          {"tensor", Facet::kTensor}};

absl::Status RunByLibrary(Invocation& call, Source& source, const StateAtMoment& state) {
  LibrariesReport report{source.info(), state, call.sites()};
  for (const DeviceSnapshot& device : state.devices) {
    report.devices.push_back(FindByLibrary(
        device, call.Read(source), state.failure ? state.failure->device_free : std::nullopt,
        call.Limit(kLinesOfALibrary), call.sites()));
  }
  call.wants_json() ? WriteLibraries(report, call.json()) : WriteLibraries(report, call.text());
  return absl::OkStatus();
}

absl::Status RunByFacet(Invocation& call, Source& source, const StateAtMoment& state, Facet facet) {
  if (call.arguments().Text("--layer") == "driver") {
    return absl::InvalidArgumentError("--layer driver goes with --by line, stack or library.");
  }
  std::map<int, OperatorTable> operators;
  if (facet == Facet::kOperator) {
    ABSL_ASSIGN_OR_RETURN(operators, MeasureOperators(call.Read(source)));
  }
  Grouper grouper(*state.categories, source.info(), call.sites());
  GroupsReport report{source.info(), state};
  for (const DeviceSnapshot& device : state.devices) {
    report.devices.push_back(
        grouper.Group(device, facet, call.Limit(kLines), operators[device.device]));
  }
  call.wants_json() ? WriteGroups(report, call.json()) : WriteGroups(report, call.text());
  return absl::OkStatus();
}

absl::Status RunTop(Invocation& call) {
  ABSL_ASSIGN_OR_RETURN(const Moment moment, call.At({Moment::Kind::kPeak}));
  ABSL_ASSIGN_OR_RETURN(const WindowEdges window, ReadWindowEdges(call.arguments()));
  if (window.from && call.arguments().Text("--by") == "library") {
    return absl::InvalidArgumentError("--by library accounts for the whole device: drop --from.");
  }
  ABSL_ASSIGN_OR_RETURN(Source * source, call.SelectProcess());
  ABSL_ASSIGN_OR_RETURN(const StateAtMoment state,
                        window.from || window.to
                            ? FindStateWithin(call.Read(*source), window, moment, call.device())
                            : FindState(call.Read(*source), moment, call.device()));
  if (window.from && !call.wants_json()) {
    call.text().Paragraph(absl::StrCat("Only what was allocated after ", window.from->text,
                                       window.from->kind == Moment::Kind::kTime ? " s" : "",
                                       " is listed."));
  }
  if (call.arguments().Text("--by") == "library") return RunByLibrary(call, *source, state);
  for (const auto& [name, facet] : kFacets) {
    if (call.arguments().Text("--by") == name) return RunByFacet(call, *source, state, facet);
  }
  const std::optional<std::string> layer = call.arguments().Text("--layer");
  TopReport report{source->info(), state, call.sites()};
  if (call.arguments().Text("--by") == "stack") report.by = GroupBy::kStack;
  const size_t limit = call.Limit(report.by == GroupBy::kStack ? kStacks : kLines);
  for (const DeviceSnapshot& device : state.devices) {
    const Layer asked = layer == "driver" ? Layer::kDriver : Layer::kAllocator;
    report.holders.push_back(
        FindHolders(device, layer ? asked : DefaultLayer(device), report.by, limit, call.sites()));
  }
  call.wants_json() ? WriteTop(report, call.json()) : WriteTop(report, call.text());
  return absl::OkStatus();
}

}  // namespace

Verb TopVerb() {
  return {"top", "Who held the memory at a moment, by default the peak",
          ReadingOptions({
              kAtOption,
              kFromOption,
              kToOption,
              {"--by", Takes::kChoice, "line|stack|library|category|phase|module|op|tensor",
               "What to add up by (default: line)"},
              {"--layer", Takes::kChoice, "allocator|driver",
               "The framework's blocks (the default), or what the driver handed out"},
              kLimitOption,
          }),
          RunTop};
}

}  // namespace vramshim
