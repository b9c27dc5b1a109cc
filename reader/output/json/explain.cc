#include "reader/output/json/explain.h"

#include <algorithm>

#include "reader/output/json/account.h"
#include "reader/output/json/common.h"
#include "reader/output/reports/names.h"
#include "reader/output/reports/ranks.h"
#include "reader/output/reports/review.h"
#include "reader/output/style/unicode.h"
#include "recorder/fact_names.h"

namespace vramshim {
namespace {

void AddVerdict(const Verdict& verdict, JsonWriter& json) {
  json.Field("cause", verdict.cause);
  json.Field("summary", verdict.summary);
  WriteFrame(verdict.site.frame, json.Key("site"));
  WriteFrame(verdict.site.library, json.Key("library_frame"));
  json.Field("detail", IfAny(verdict.text));
  json.Field("advice", IfAny(verdict.advice));
  json.Field("command", IfAny(ShellLine(verdict.command)));
  json.Field("shortfall_bytes", verdict.shortfall);
}

void AddFinding(const Finding& finding, const Explanation& explanation, JsonWriter& json) {
  json.Field("kind", NameOf(finding.kind));
  json.Field("severity", SeverityKey(finding.severity));
  AddRankAndPid(*explanation.processes[finding.process].info, json);
  json.Field("bytes", finding.bytes);
  json.Field("device", If(finding.device.value_or(format::kHostDevice) < format::kHostDevice,
                          finding.device.value_or(0)));
  WriteFrame(finding.site.frame, json.Key("site"));
  WriteFrame(finding.site.library, json.Key("library_frame"));
  json.Field("summary", finding.text);
  json.Entries("evidence", finding.evidence);
  json.Field("advice", finding.advice);
}

void AddDevice(const DeviceSummary& device, const ProcessSummary& process, JsonWriter& json) {
  json.Field("index", device.identity.index);
  json.Field("name", device.identity.name);
  json.Field("uuid", device.identity.uuid);
  json.Field("total_bytes", device.identity.total_bytes);
  json.Field("basis", BasisKey(device.basis));
  const bool has_reserved = device.peak_reserved != 0 || device.at_peak.allocated == 0;
  AddAllocatorUsage(device.at_end, device.has_allocator, json, has_reserved);
  json.Field("driver_bytes", If(process.driver_recorded, device.at_end.driver));
  const bool has_peaks = device.has_allocator && HasHistory(*process.info);
  json.Field("peak_allocated_bytes", If(has_peaks, device.peak_allocated));
  json.Field("peak_reserved_bytes", If(has_peaks && has_reserved, device.peak_reserved));
  json.Field("peak_driver_bytes", If(process.driver_recorded, device.peak_driver));
  json.Field("peak_sampled_bytes", If(device.basis == Basis::kSamples, device.at_peak.polled));
  json.Key("peak").Object([&] {
    AddMark(device.peak, process.coverage, json);
    WriteHolders(device.peak_holders, nullptr, json.Key("holders"));
    AddNames(NamesAtPeak(process, device.identity.index), json);
    WriteAccount(device.peak_account, json.Key("account"));
  });
  WriteAccount(device.end_account, json.Key("account"));
  json.Key("never_freed");
  if (!device.never_freed) return json.Null();
  json.Object([&] {
    json.Field("bytes", device.never_freed->total_bytes);
    WriteHolders(*device.never_freed, nullptr, json.Key("holders"));
    json.Field("other_bytes", device.never_freed->other_bytes);
  });
}

void AddOom(const OomSummary& oom, const ProcessSummary& process, const Sites& sites,
            JsonWriter& json) {
  const Failure& failure = oom.failure;
  json.Field("number", oom.number);
  json.Field("device", If(failure.device < format::kHostDevice, failure.device));
  json.Field("layer", failure.in_allocator ? "allocator" : "driver");
  json.Field("caught", oom.caught);
  AddMark(failure.mark, process.coverage, json);
  json.Field("requested_bytes", IfKnown(failure.requested));
  AddAllocatorUsage(failure.usage, oom.has_allocator, json);
  json.Field("driver_bytes", If(process.driver_recorded, failure.usage.driver));
  json.Field("device_free_bytes", failure.device_free);
  json.Field("largest_hole_bytes", oom.state ? If(oom.has_allocator && oom.state->holders.measured,
                                                  oom.state->largest_hole)
                                             : std::nullopt);
  WriteFrame(oom.site.frame, json.Key("site"));
  WriteStack(sites.Frames(failure.stack), json.Key("stack"));
  json.Key("holders");
  oom.state ? WriteHolders(oom.state->holders, nullptr, json) : json.Null();
  AddNames(NamesAtOom(process, oom.number), json);
  json.Key("account");
  oom.state&& oom.state->account ? WriteAccount(*oom.state->account, json) : json.Null();
}

void AddProcess(const ProcessSummary& process, const Sites& sites, JsonWriter& json) {
  const ProcessInfo& info = *process.info;
  AddRankAndPid(info, json);
  json.Field("host", FindFact(info.facts, fact::kHost));
  AddEnding(info, json);
  json.Field("events", info.events);
  AddCoverage(info, process.coverage, json);
  json.Field("self_checks", process.coverage.self_checks);
  json.Field("steps", process.steps);
  json.Objects("devices", process.devices, [&](auto& device) { AddDevice(device, process, json); });
  json.Objects("ooms", process.ooms, [&](auto& oom) { AddOom(oom, process, sites, json); });
  json.Field("trimmed_ooms", process.trimmed_ooms);
  WriteHost(process, json.Key("host_memory"));
}

}  // namespace

void WriteExplanation(const Explanation& explanation, const Sites& sites, JsonWriter& json) {
  WriteDocument(json, [&] {
    json.Key("job").Object([&] { AddJob(explanation.comparison, json); });
    json.Key("verdict").Object([&] { AddVerdict(explanation.verdict, json); });
    json.Objects("findings", explanation.findings,
                 [&](const Finding& finding) { AddFinding(finding, explanation, json); });
    AddReview(explanation, json);
    json.Objects("processes", explanation.comparison.rows, [&](const RankRow& row) {
      const auto& all = explanation.processes;
      const auto process = std::ranges::find(all, row.digest.info, &ProcessSummary::info);
      json.Field("in_full", process != all.end());
      process != all.end() ? AddProcess(*process, sites, json) : AddBriefProcess(row, json);
    });
  });
}

}  // namespace vramshim
