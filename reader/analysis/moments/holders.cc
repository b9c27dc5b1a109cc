#include "reader/analysis/moments/holders.h"

#include <algorithm>
#include <tuple>

namespace vramshim {
namespace {

Blame BlameByStack(const DeviceSnapshot& snapshot, Layer layer) {
  Blame blame;
  const auto add = [&](const Origin& origin, uint64_t size) {
    blame.Add(origin.stack, size, 1, (origin.flags & format::kInBackward) != 0);
  };
  if (layer == Layer::kDriver) {
    for (const DriverAllocation& each : snapshot.driver_allocations) add(each.origin, each.size);
  } else {
    for (const Block& block : snapshot.blocks) {
      if (!block.waiting()) add(block.origin, block.size);
    }
  }
  return blame;
}

Holders Rank(const Blame& blame, Layer layer, GroupBy by, size_t limit, Sites& sites) {
  Holders result{.layer = layer, .largest = blame.Ranked(by, sites), .total_bytes = blame.total()};
  for (; result.largest.size() > limit; result.largest.pop_back()) {
    result.other_bytes += result.largest.back().bytes;
    result.other_count += result.largest.back().count;
    ++result.other_holders;
  }
  return result;
}

}  // namespace

std::vector<Holder> Blame::Ranked(GroupBy by, Sites& sites) const {
  std::vector<Holder> holders;
  for (const auto& [stack, sum] : by_stack_) {
    holders.push_back({stack, sites.SiteOf(stack), sum.bytes, sum.count, sum.backward_bytes});
  }
  if (by == GroupBy::kLine) return AddUpByLine(std::move(holders), sites);
  std::ranges::sort(holders, {}, [&](const Holder& holder) {
    return std::tuple(~holder.bytes, sites.LineOf(holder.stack), holder.stack);
  });
  return holders;
}

Holder Blame::Largest(Sites& sites) const {
  if (total_ == 0) return {};
  // Of equals, that which came last tipped the balance.
  return std::ranges::max(Ranked(GroupBy::kLine, sites), {},
                          [](const Holder& line) { return std::pair(line.bytes, line.stack); });
}

Holders FindHolders(const DeviceSnapshot& snapshot, Layer layer, GroupBy by, size_t limit,
                    Sites& sites) {
  if (snapshot.basis == Basis::kSamples) {
    return {.layer = layer, .total_bytes = snapshot.usage.polled, .measured = false};
  }
  if (snapshot.basis == Basis::kCounters && layer == Layer::kAllocator) {
    return {.layer = layer, .total_bytes = snapshot.usage.allocated, .measured = false};
  }
  return Rank(BlameByStack(snapshot, layer), layer, by, limit, sites);
}

Holders FindNeverFreed(const DeviceSnapshot& at_end, const Abandoned& abandoned, size_t limit,
                       Sites& sites) {
  Blame blame = BlameByStack(at_end, Layer::kDriver);
  for (const auto& [key, total] : abandoned.totals()) {
    if (key.first == at_end.device) blame.Add(key.second, total.bytes, total.count);
  }
  return Rank(blame, Layer::kDriver, GroupBy::kLine, limit, sites);
}

}  // namespace vramshim
