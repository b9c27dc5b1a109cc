// The report of `check`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reader/analysis/compare/budgets.h"
#include "reader/analysis/compare/diff.h"
#include "reader/output/json/writer.h"
#include "reader/output/text/writer.h"

namespace vramshim {

struct CheckReport {
  std::string job;
  std::vector<Budget> budgets;
  std::vector<std::string> notes;
  std::optional<Diff> regression;  // From the baseline, if that budget is broken.
};

void WriteCheck(const CheckReport& report, TextWriter& out);
void WriteCheck(const CheckReport& report, JsonWriter& json);

}  // namespace vramshim
