#include "reader/output/exports/tables.h"

#include <algorithm>
#include <ostream>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "reader/analysis/steps/find_steps.h"
#include "reader/analysis/views/timeline_survey.h"
#include "reader/output/json/common.h"
#include "reader/output/reports/history.h"

namespace vramshim {
namespace {

// A spreadsheet keeps only 15 digits of a number.
std::string Hex(std::optional<uint64_t> value) { return value ? FormatAddress(*value) : ""; }

std::vector<std::string> EventColumns() {
  return {"rank",   "pid",   "sequence", "seconds",       "steps_completed", "thread",
          "device", "kind",  "address",  "size_bytes",    "requested_bytes", "stream",
          "pool",   "call",  "error",    "category",      "phase",           "scopes",
          "file",   "line",  "function", "autograd_node", "thinned",         "module",
          "tensor", "shape", "dtype"};
}

void AddEvent(const ProcessInfo& process, const HistoryEntry& entry, Sites& sites,
              RowWriter& rows) {
  const Site& site = sites.SiteOf(entry.stack);
  const CodeFrame frame = site.frame.value_or(CodeFrame{});
  const Label label = entry.label.value_or(Label{});
  rows.Number(process.rank)
      .Number(process.pid)
      .Unsigned(entry.sequence)
      .Seconds(entry.elapsed_ns)
      .Unsigned(entry.step)
      .Unsigned(entry.thread)
      .Unsigned(If(entry.device < format::kHostDevice, entry.device))
      .Text(KindName(entry.kind))
      .Text(Hex(entry.address))
      .Unsigned(entry.size)
      .Unsigned(entry.requested)
      .Text(Hex(entry.stream))
      .Text(Hex(entry.pool))
      .Text(entry.function)
      .Unsigned(entry.error)
      .Text(entry.category)
      .Text(entry.phase)
      .Text(absl::StrJoin(sites.ScopeNames(entry.scope), " > "))
      .Text(frame.file)
      .Unsigned(If(frame.line != 0, frame.line))
      .Text(frame.function)
      .Text(site.autograd_node)
      .Flag(entry.thinned)
      .Text(entry.module)
      .Text(label.name)
      .Text(label.shape)
      .Text(label.dtype)
      .EndRow();
}

std::vector<std::string> TimelineColumns(bool has_categories) {
  std::vector<std::string> columns = {
      "rank", "pid", "device", "unix_seconds", "from_seconds", "to_seconds", "steps_completed"};
  for (const std::string_view gauge : kGaugeNames) {
    for (const std::string_view figure : {"min", "max", "last"}) {
      columns.push_back(absl::StrCat(gauge, "_", figure, "_bytes"));
    }
  }
  columns.emplace_back("coarse");
  for (size_t index = 0; has_categories && index < kCategoryCount; ++index) {
    columns.push_back(absl::StrCat(CategoryKey(static_cast<Category>(index)), "_bytes"));
  }
  return columns;
}

std::vector<std::string> StepColumns() {
  std::vector<std::string> columns = {
      "rank",    "pid",        "step",         "complete",  "end_seconds",
      "seconds", "peak_bytes", "growth_bytes", "end_bytes", "peak_reserved_bytes"};
  for (size_t phase = 0; phase < kPhaseCount; ++phase) {
    const std::string name(PhaseKey(static_cast<Phase>(phase)));
    columns.insert(columns.end(), {name + "_seconds", name + "_peak_bytes"});
  }
  return columns;
}

}  // namespace

absl::StatusOr<Coverage> WriteEventTable(const Reading& reading, const HistoryFilter& filter,
                                         Sites& sites, RowFormat format, std::ostream& out) {
  ABSL_ASSIGN_OR_RETURN(const TimelineSurvey survey, SurveyTimeline(reading));
  RowWriter rows(format, EventColumns(), out);
  JsonWriter json(out);
  const auto model = ReadHistory(
      reading, filter, sites,
      [&](const HistoryEntry& entry) {
        format == RowFormat::kCsv ? AddEvent(reading.source.info(), entry, sites, rows)
                                  : WriteHistoryEntry(entry, sites, false, json);
        return out.good();
      },
      survey.categories.get());
  if (!model.ok()) return model.status();
  return AssessCoverage(reading.source, model->get());
}

TimelineTable::TimelineTable(RowFormat format, bool has_categories, std::ostream& out)
    : has_categories_(has_categories), rows_(format, TimelineColumns(has_categories), out) {}

absl::StatusOr<Coverage> TimelineTable::Add(const Reading& reading, TimelineRequest request) {
  const ProcessInfo& process = reading.source.info();
  TimelineSurvey survey;
  if (has_categories_) {
    ABSL_ASSIGN_OR_RETURN(survey, SurveyTimeline(reading));
  }
  request.categories = survey.categories.get();
  ABSL_ASSIGN_OR_RETURN(const Timeline timeline, BuildTimeline(reading, request));
  for (const DeviceTimeline& device : timeline.devices) {
    int64_t begin_ns = timeline.begin_ns;
    for (size_t i = 0; i < timeline.steps.size(); ++i, begin_ns += timeline.bucket_ns) {
      std::optional<int64_t> unix_ns = process.start_unix_ns;
      if (unix_ns) *unix_ns += timeline.coverage.first_time_ns + begin_ns;
      rows_.Number(process.rank).Number(process.pid).Number(device.device).Seconds(unix_ns);
      rows_.Seconds(begin_ns).Seconds(std::min(begin_ns + timeline.bucket_ns, timeline.end_ns));
      rows_.Unsigned(timeline.steps[i]);
      for (const Series& series : device.gauges) {
        const std::optional<Bucket> bucket = series.empty() ? std::nullopt : series[i];
        for (const auto level : {&Bucket::lowest, &Bucket::highest, &Bucket::last}) {
          rows_.Unsigned(bucket ? std::optional((*bucket.*level).bytes) : std::nullopt);
        }
      }
      rows_.Flag(begin_ns < timeline.coarse_until_ns);
      const Series& allocated = device[Gauge::kAllocated];
      const auto held = allocated.empty() ? nullptr : allocated[i].value_or(Bucket()).categories;
      for (size_t index = 0; has_categories_ && index < kCategoryCount; ++index) {
        rows_.Unsigned(held ? std::optional(held->bytes[index]) : std::nullopt);
      }
      rows_.EndRow();
    }
  }
  return timeline.coverage;
}

StepRows::StepRows(RowFormat format, std::ostream& out) : rows_(format, StepColumns(), out) {}

absl::StatusOr<Coverage> StepRows::Add(const Reading& reading, std::optional<int> device,
                                       Interval<int64_t> elapsed_ns) {
  const ProcessInfo& process = reading.source.info();
  const absl::StatusOr<FoundSteps> found = FindSteps(reading, device);
  // Another rank may have used that GPU.
  if (absl::IsNotFound(found.status())) return AssessCoverage(reading.source, nullptr);
  if (!found.ok()) return found.status();
  const bool measured = !found->table.devices.empty();
  for (const Step& step : found->table.steps) {
    const int64_t end_ns = step.end.time_ns - found->coverage.first_time_ns;
    // A step that only touches an edge of the window lies outside it.
    const int64_t begin_ns = end_ns - step.whole.time_ns;
    if (end_ns < elapsed_ns.lowest || begin_ns > elapsed_ns.highest ||
        (begin_ns != end_ns && (end_ns == elapsed_ns.lowest || begin_ns == elapsed_ns.highest))) {
      continue;
    }
    rows_.Number(process.rank).Number(process.pid).Unsigned(step.number).Flag(step.complete);
    rows_.Seconds(end_ns).Seconds(step.whole.time_ns).Unsigned(If(measured, step.whole.peak));
    rows_.Number(measured ? std::optional(step.whole.growth) : std::nullopt);
    rows_.Unsigned(If(measured, step.bytes_at_end));
    // A source with no reserve leaves it at zero.
    rows_.Unsigned(If(found->table.has_allocator && step.peak_reserved >= step.whole.peak,
                      step.peak_reserved));
    for (const Stretch& phase : step.phases) {
      const bool occurred = phase.entries != 0;
      rows_.Seconds(occurred ? std::optional(phase.time_ns) : std::nullopt);
      rows_.Unsigned(If(occurred && measured, phase.peak));
    }
    rows_.EndRow();
  }
  return found->coverage;
}

}  // namespace vramshim
