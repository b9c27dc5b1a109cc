// What a comparison of the ranks adds to the findings.
#include <optional>
#include <string>
#include <vector>

#include "reader/analysis/ranks/narrative.h"
#include "reader/analysis/verdict/explain.h"

namespace vramshim {

void FindStrayUse(const Explanation& explanation, std::vector<Finding>& findings) {
  using enum FindingKind;
  constexpr FindingKind kByIntrusion[] = {kStrayContext, kCheckpointOnOtherGpu, kTensorsOnOtherGpu};
  const RankComparison& job = explanation.comparison;
  for (const Intruders& group : FindIntruders(job, job.focused())) {
    std::optional<size_t> process;
    for (auto row = group.rows.begin(); !process && row != group.rows.end(); ++row) {
      process = explanation.ProcessOf(*row);
    }
    findings.push_back({.kind = kByIntrusion[static_cast<size_t>(group.kind)],
                        .severity = Severity::kWarning,
                        .process = process.value_or(explanation.verdict.process),
                        .device = group.device,
                        .bytes = group.most_bytes,
                        .site = group.site,
                        .text = group.text,
                        .evidence = {{"processes", group.rows.size()}, {"gpus", group.gpus}},
                        .advice = group.advice});
  }
}

void FindCollectiveGrowth(const Explanation& explanation, std::vector<Finding>& findings) {
  constexpr uint64_t kWorthMention = 32 << 20;
  const size_t process = explanation.verdict.process;
  for (const CollectiveGrowth& growth : explanation.processes[process].digest.collective_growth) {
    if (growth.bytes < kWorthMention) break;
    findings.push_back(
        {.kind = FindingKind::kCollectiveGrowth,
         .process = process,
         .bytes = growth.bytes,
         .site = growth.site,
         .text = DescribeGrowth(growth),
         .evidence = {{"steps_completed", growth.step}},
         .advice = "NCCL keeps buffers for each communicator and channel. Fewer process groups, or "
                   "a lower NCCL_MAX_NCHANNELS, take less."});
  }
}

}  // namespace vramshim
