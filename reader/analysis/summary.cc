#include "reader/analysis/summary.h"

#include <algorithm>

#include "reader/analysis/segment_map.h"

namespace vramshim {
namespace {

constexpr size_t kHolders = 5;
constexpr size_t kCurvePoints = 60;

Holders TopHolders(const DeviceSnapshot& snapshot, Sites& sites) {
  return FindHolders(snapshot, DefaultLayer(snapshot), GroupBy::kLine, kHolders, sites);
}

DeviceSummary SummarizeDevice(const Device& device, const Model& model, const ProcessInfo& info,
                              Sites& sites) {
  return {.identity = IdentifyDevice(info, device.index()),
          .has_allocator = device.has_allocator(),
          .at_end = device.usage(),
          .at_peak = device.peak().usage,
          .peak = device.peak().mark,
          .peak_reserved = device.peak_reserved(),
          .peak_driver = device.peak_driver(),
          .peak_holders = TopHolders(device.Snapshot(device.peak()), sites),
          .curve = device.curve().Sample(model.first_time_ns(), model.now().time_ns, kCurvePoints)};
}

std::optional<bool> WasCaught(const Failure& failure, const Model& model, const ProcessInfo& info) {
  const Failure& last = model.failures().back();
  const bool asked_again = &failure != &last && failure.thread == last.thread;
  if (info.exit_code == 0 || info.ended_in_exec || model.steps() > failure.mark.step ||
      asked_again) {
    return true;
  }
  const bool allocated_after = model.last_allocation() > failure.mark.position;
  if (EndedBadly(info)) return allocated_after ? std::nullopt : std::optional(false);
  return allocated_after ? std::optional(true) : std::nullopt;
}

OomSummary SummarizeOom(size_t index, const Model& model, const ProcessInfo& info, Sites& sites) {
  const Failure& failure = model.failures()[index];
  const Device& device = *model.FindDevice(failure.device);
  OomSummary oom{.number = index + 1,
                 .failure = failure,
                 .site = sites.SiteOf(failure.stack),
                 .has_allocator = device.has_allocator(),
                 .caught = WasCaught(failure, model, info)};
  if (failure.state) {
    const DeviceSnapshot snapshot = device.Snapshot(*failure.state);
    oom.state = {MapSegments(snapshot).largest_hole, TopHolders(snapshot, sites)};
    oom.failure.state.reset();
  }
  return oom;
}

}  // namespace

uint64_t HighestPeak(const ProcessSummary& process) {
  uint64_t peak = 0;
  for (const DeviceSummary& device : process.devices) {
    peak = std::max(peak, device.peak_holders.total_bytes);
  }
  return peak;
}

absl::StatusOr<ProcessSummary> Summarize(const Reading& reading, std::optional<int> device,
                                         Sites& sites) {
  const auto replayed = Replay(reading);
  if (!replayed.ok()) return replayed.status();
  const Model& model = **replayed;
  const ProcessInfo& info = reading.source.info();

  ProcessSummary summary{.info = &info,
                         .coverage = AssessCoverage(reading.source, &model),
                         .driver_recorded = LayerIsOn(info, "driver"),
                         .last_event = model.now(),
                         .trimmed_ooms = model.trimmed_failures()};
  if (model.steps() != 0 || LayerIsOn(info, "phases")) summary.steps = model.steps();
  for (const Device* each : model.devices()) {
    if (each->peak_driver() != 0) summary.driver_recorded = true;
    if (device.value_or(each->index()) != each->index()) continue;
    summary.devices.push_back(SummarizeDevice(*each, model, info, sites));
  }
  for (size_t i = 0; i < model.failures().size(); ++i) {
    if (device && model.failures()[i].device != *device) continue;
    summary.ooms.push_back(SummarizeOom(i, model, info, sites));
  }
  return summary;
}

}  // namespace vramshim
