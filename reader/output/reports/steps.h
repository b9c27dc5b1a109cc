// What `steps` shows.
#pragma once

#include <cstddef>
#include <span>

#include "reader/analysis/process/coverage.h"
#include "reader/analysis/steps/step_totals.h"
#include "reader/output/json/writer.h"
#include "reader/output/text/writer.h"

namespace vramshim {

struct StepsReport {
  const ProcessInfo& process;
  const Coverage& coverage;
  const StepTable& table;
  std::span<const Step> steps;  // Those that were asked for.
  size_t limit;                 // On the rows of the text.
};

void WriteSteps(const StepsReport& report, JsonWriter& json);
void WriteSteps(const StepsReport& report, TextWriter& out);
// Adds the time, the peak, the growth and the phases to the object under way.
void AddStepTotals(const StepTotals& totals, const StepTable& table, JsonWriter& json);

}  // namespace vramshim
