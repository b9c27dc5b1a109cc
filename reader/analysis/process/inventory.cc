#include "reader/analysis/process/inventory.h"

#include <algorithm>
#include <set>

namespace vramshim {

RankList ListRanks(const std::vector<const ProcessInfo*>& members) {
  constexpr int kMaxWorldSize = 1 << 20;  // A damaged size must not take all memory.
  std::set<int> present;
  int world_size = 0;
  for (const ProcessInfo* info : members) {
    if (info->rank) present.insert(*info->rank);
    world_size = std::max(world_size, info->world_size.value_or(0));
  }
  RankList ranks{.present = {present.begin(), present.end()}};
  for (int rank = 0; !present.empty() && rank < std::min(world_size, kMaxWorldSize); ++rank) {
    if (!present.contains(rank)) ranks.missing.push_back(rank);
  }
  return ranks;
}

VerifiedProcess Verify(const Reading& reading) {
  const auto model = Replay(reading);
  const Source& source = reading.source;
  VerifiedProcess result{&source.info(), source.damage(),
                         AssessCoverage(source, model.ok() ? model->get() : nullptr)};
  if (!model.ok()) {
    result.damage.push_back({source.info().path, std::string(model.status().message())});
  }
  return result;
}

bool Verification::intact() const {
  return unreadable.empty() &&
         std::ranges::all_of(processes, [](const auto& each) { return each.damage.empty(); });
}

}  // namespace vramshim
