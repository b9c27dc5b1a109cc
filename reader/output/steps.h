// What `steps` shows.
#pragma once

#include <cstddef>
#include <span>

#include "reader/analysis/coverage.h"
#include "reader/analysis/training/steps.h"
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

}  // namespace vramshim
