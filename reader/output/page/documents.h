// The page's parcels that are JSON alone. Each wraps what its verb prints, where that fits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "reader/analysis/compare/diff.h"
#include "reader/analysis/steps/find_steps.h"
#include "reader/analysis/verdict/explain.h"
#include "reader/analysis/views/timeline.h"
#include "reader/analysis/whatif/whatif.h"

namespace vramshim::page {

// One for each of the comparison's rows.
struct ListedProcess {
  std::string key;  // Names it in requests and links: its rank, where that is enough.
  std::vector<int> devices;
  bool has_detail = false;
};
std::vector<ListedProcess> ListProcesses(const RankComparison& comparison);

// What the verdict is about.
struct Subject {
  size_t row = 0;
  std::optional<int> device;
  std::optional<uint64_t> oom;  // Its number.
};
Subject FindSubject(const Explanation& explanation);

struct JobOnPage {
  const Explanation& explanation;
  const std::vector<ListedProcess>& processes;
  uint64_t revision = 0;
  bool has_baseline = false;
};
std::string PackJob(const JobOnPage& job, Sites& sites);
// For a page that has this revision already.
std::string PackUnchanged(uint64_t revision);

std::string PackLeaks(const ProcessSummary& process, Sites& sites);
std::string PackSteps(const FoundSteps& found);
std::string PackWhatIf(const WhatIf& answer);

// Each timeline is of one device. There is one for each row of the job, or each side of the diff.
std::string PackCurves(const RankComparison& job, const std::vector<Timeline>& curves);
std::string PackComparison(const Diff& diff, const std::vector<Timeline>& curves);

}  // namespace vramshim::page
