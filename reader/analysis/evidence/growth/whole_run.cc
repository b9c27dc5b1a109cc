#include "reader/analysis/evidence/growth/whole_run.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "reader/analysis/process/process.h"
#include "recorder/fact_names.h"

namespace vramshim {

WholeRun::WholeRun(const Tallies& tallies, const ProcessInfo& info, uint32_t steps,
                   Occasion occasion)
    : tallies(tallies),
      now(tallies.now()),
      failed(occasion == Occasion::kFailure),
      should_have_freed(!failed && info.ending == Ending::kExited &&
                        !FindFact(info.facts, absl::StrCat(fact::kVersion, "python"))),
      model_ran(tallies.last_backward() != 0) {
  now.step = steps;
  uint64_t most_rounds = 0;
  for (const Tally& tally : tallies.all()) most_rounds = std::max(most_rounds, tally.rounds);
  for (const Tally& tally : tallies.all()) {
    if (tally.backs_segments) continue;
    if (2 * tally.rounds >= most_rounds) loop_end = std::max(loop_end, tally.last_activity);
    live_bytes[tally.device] += tally.bytes;
    if (tally.statement.activity == Activity::kForward) {
      model_ran = true;
      allocations_in_models += tally.allocations;
    } else if (MakesWeights(tally.statement.activity)) {
      weight_blocks += tally.blocks;
      if (!tally.carried) {
        weights += std::max(tally.bytes, tally.bytes_before_step);
        weights_made += tally.allocations;
      }
    }
    if (tally.rounds <= kMinConcatenations) continue;
    const uint64_t latest = std::max(tally.request, tally.previous_request);
    if (latest > tally.first_request) {
      swelling.emplace_back(&tally, latest - tally.first_request);
    }
  }
}

}  // namespace vramshim
