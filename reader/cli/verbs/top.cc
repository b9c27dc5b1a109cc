#include "reader/output/reports/top.h"

#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "reader/analysis/moments/window.h"
#include "reader/cli/by_variable.h"
#include "reader/cli/selection/filters.h"
#include "reader/cli/verb.h"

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

absl::Status AddUpByFacet(Invocation& call, Source& source, Facet facet, TopReport& report) {
  if (call.arguments().Text("--layer") == "driver") {
    return Misuse("--layer driver goes with --by line, stack or library.");
  }
  std::map<int, OperatorTable> operators;
  if (facet == Facet::kOperator) {
    ABSL_ASSIGN_OR_RETURN(operators, MeasureOperators(call.Read(source)));
  }
  Grouper grouper(*report.state.categories, source.info(), call.sites());
  for (const DeviceSnapshot& device : report.state.devices) {
    report.devices.emplace_back(
        grouper.Group(device, facet, call.Limit(kLines), operators[device.device]));
  }
  return absl::OkStatus();
}

absl::Status AddUp(Invocation& call, Source& source, TopReport& report) {
  const std::optional<std::string> by = call.arguments().Text("--by");
  for (const auto& [name, facet] : kFacets) {
    if (by == name) return AddUpByFacet(call, source, facet, report);
  }
  if (by == "stack") report.by = GroupBy::kStack;
  const std::optional<std::string> layer = call.arguments().Text("--layer");
  const Layer asked = layer == "driver" ? Layer::kDriver : Layer::kAllocator;
  const std::optional<Failure>& failure = report.state.failure;
  for (const DeviceSnapshot& device : report.state.devices) {
    if (by == "library") {
      report.devices.emplace_back(FindByLibrary(device, call.Read(source),
                                                failure ? failure->device_free : std::nullopt,
                                                call.Limit(kLinesOfALibrary), call.sites()));
    } else {
      report.devices.emplace_back(
          FindHolders(device, layer ? asked : DefaultLayer(device), report.by,
                      call.Limit(by == "stack" ? kStacks : kLines), call.sites()));
    }
  }
  return absl::OkStatus();
}

absl::Status RunTop(Invocation& call) {
  if (call.arguments().Text("--by") == "variable" || call.arguments().Has("--now")) {
    return RunTopByVariable(call);
  }
  ABSL_ASSIGN_OR_RETURN(const Moment moment, call.At({Moment::Kind::kPeak}));
  ABSL_ASSIGN_OR_RETURN(const WindowEdges window, ReadWindowEdges(call.arguments()));
  if (window.from && call.arguments().Text("--by") == "library") {
    return Misuse("--by library accounts for the whole device: drop --from.");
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
  TopReport report{source->info(), state, call.sites()};
  ABSL_RETURN_IF_ERROR(AddUp(call, *source, report));
  return call.Report([&](auto& out) { WriteTop(report, out); });
}

}  // namespace

Verb TopVerb() {
  return {
      "top", "Who held the memory at a moment, by default the peak",
      ReadingOptions({
          kAtOption,
          kFromOption,
          kToOption,
          {"--by", Takes::kChoice, "line|stack|library|category|phase|module|op|tensor|variable",
           "What to add up by (default: line)"},
          {"--layer", Takes::kChoice, "allocator|driver",
           "The framework's blocks (the default), or what the driver handed out"},
          {"--now", Takes::kNothing, "", "Ask a running job which variables hold its memory"},
          kLimitOption,
      }),
      RunTop};
}

}  // namespace vramshim
