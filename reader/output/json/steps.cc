#include "reader/output/reports/steps.h"

#include "reader/analysis/steps/step_totals.h"
#include "reader/output/json/common.h"

namespace vramshim {
namespace {

void AddStretch(const Stretch& stretch, JsonWriter& json) {
  json.Field("seconds", Seconds(stretch.time_ns));
  json.Field("peak_bytes", stretch.peak);
  json.Field("growth_bytes", stretch.growth);
  json.Field("utilisation", stretch.utilisation());
}

void AddStep(const Step& step, const StepsReport& report, JsonWriter& json) {
  json.Field("step", step.number);
  json.Field("complete", step.complete);
  json.Field("end_seconds", Seconds(step.end.time_ns - report.coverage.first_time_ns));
  json.Field("end_bytes", step.bytes_at_end);
  json.Field("peak_reserved_bytes", If(step.peak_reserved != 0, step.peak_reserved));
  AddStepTotals(AddUp({&step, 1}), report.table, json);
  json.Entries("values", step.values);
}

}  // namespace

void AddStepTotals(const StepTotals& totals, const StepTable& table, JsonWriter& json) {
  AddStretch(totals.whole, json);
  json.Field("data_wait_share", table.has_loader ? totals.data_wait_share() : std::nullopt);
  json.Field("backward_passes", totals.backward_passes);
  json.Field("skipped_updates", totals.skipped_updates);
  const auto add = [&](std::string_view name, const Stretch& stretch) {
    if (stretch.entries == 0) return;
    json.Key(name).OneLine([&] { json.Object([&] { AddStretch(stretch, json); }); });
  };
  json.Key("phases").Object([&] {
    for (size_t i = 0; i < kPhaseCount; ++i) add(PhaseKey(static_cast<Phase>(i)), totals.phases[i]);
  });
  json.Key("named_phases").Object([&] {
    for (const auto& [path, stretch] : totals.named_phases) add(table.path_names[path], stretch);
  });
}

void WriteSteps(const StepsReport& report, JsonWriter& json) {
  const StepTable& table = report.table;
  WriteDocument(json, [&] {
    AddProcessName(report.process, json);
    json.Field("devices", table.devices);
    json.Field("layer", table.has_allocator ? "allocator" : "driver");
    json.Field("found_from_pattern", table.found_from_pattern);
    if (const StepTotals typical = AddUp(TypicalSteps(report.steps)); typical.count != 0) {
      json.Key("totals").Object([&] {
        json.Field("first_step", typical.first);
        json.Field("last_step", typical.last);
        AddStepTotals(typical, table, json);
      });
    } else {
      json.Key("totals").Null();
    }
    json.Key("steps").Array([&] {
      for (const Step& step : report.steps) {
        json.OneLine([&] { json.Object([&] { AddStep(step, report, json); }); });
      }
    });
    json.Objects("marks", table.marks, [&](const NamedMoment& moment) {
      json.Field("text", moment.text);
      AddMark(moment.mark, report.coverage, json);
    });
    AddCoverage(report.process, report.coverage, json);
  });
}

}  // namespace vramshim
