#include "reader/output/exports/flame.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "reader/cli/exports/common.h"

namespace vramshim {
namespace {

constexpr Option kLayerOption = {"--layer", Takes::kChoice, "allocator|driver",
                                 "The framework's blocks (the default), or the driver's memory"};

absl::Status Export(Invocation& call, absl::FunctionRef<absl::Status(const FlameReport&)> write) {
  ABSL_ASSIGN_OR_RETURN(const Moment moment, call.At({Moment::Kind::kPeak}));
  ABSL_ASSIGN_OR_RETURN(Source * source, call.SelectProcess());
  ABSL_ASSIGN_OR_RETURN(const StateAtMoment state,
                        FindState(call.Read(*source), moment, call.device()));
  const std::optional<std::string> layer = call.arguments().Text("--layer");
  const Layer asked = layer == "driver" ? Layer::kDriver : Layer::kAllocator;
  FlameReport report{source->info(), state, call.sites()};
  for (const DeviceSnapshot& device : state.devices) {
    report.holders.push_back(FindHolders(device, layer ? asked : DefaultLayer(device),
                                         GroupBy::kStack, SIZE_MAX, call.sites()));
  }
  if (!report.holders.empty() && std::ranges::none_of(report.holders, &Holders::measured)) {
    return absl::FailedPreconditionError(absl::StrCat(
        source->info().path,
        " has totals only, and no allocations to draw. Try --format csv --table timeline."));
  }
  NoteCaveats(call, state.coverage);
  if (std::ranges::all_of(report.holders,
                          [](const Holders& each) { return each.largest.empty(); })) {
    call.Notice(
        absl::StrCat("The graph is empty: no recorded allocation was live ", state.name, "."));
  }
  return write(report);
}

absl::Status RunPprof(Invocation& call) {
  return Export(call, [&](const FlameReport& report) { return WritePprof(report, call.out()); });
}

absl::Status RunFolded(Invocation& call) {
  return Export(call, [&](const FlameReport& report) {
    WriteFolded(report, call.out());
    return absl::OkStatus();
  });
}

}  // namespace

ExportFormat PprofFormat() {
  return {.name = "pprof",
          .summary = "A heap profile at --at, by default the peak",
          .options = {kAtOption, kLayerOption},
          .run = RunPprof,
          .binary = true};
}

ExportFormat FoldedFormat() {
  return {.name = "folded",
          .summary = "The same as folded stacks, for flame graphs",
          .options = {kAtOption, kLayerOption},
          .run = RunFolded};
}

}  // namespace vramshim
