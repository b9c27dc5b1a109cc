#include "reader/analysis/moments/holders.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace vramshim {
namespace {

struct Group {
  Holder holder;
  uint64_t largest_stack_bytes = 0;
};

absl::flat_hash_map<StackId, Group> GroupByStack(const DeviceSnapshot& snapshot, Layer layer) {
  absl::flat_hash_map<StackId, Group> groups;
  const auto add = [&](const Origin& origin, uint64_t size) {
    Group& group = groups[origin.stack];
    group.holder.bytes += size;
    ++group.holder.count;
    if ((origin.flags & format::kInBackward) != 0) group.holder.backward_bytes += size;
  };
  if (layer == Layer::kDriver) {
    for (const DriverAllocation& each : snapshot.driver_allocations) add(each.origin, each.size);
  } else {
    for (const Block& block : snapshot.blocks) {
      if (!block.waiting()) add(block.origin, block.size);
    }
  }
  return groups;
}

Holders Rank(const absl::flat_hash_map<StackId, Group>& stacks, Layer layer, GroupBy by,
             size_t limit, Sites& sites) {
  using Key = std::tuple<std::string_view, uint32_t, std::string_view, uint64_t>;
  std::map<Key, Group> groups;
  for (const auto& [stack, part] : stacks) {
    const Site& site = sites.SiteOf(stack);
    const CodeFrame frame = site.frame.value_or(CodeFrame{});
    const uint64_t detail = by == GroupBy::kStack ? stack : frame.line == 0 ? frame.address : 0;
    Group& group = groups[{frame.file, frame.line, frame.function, detail}];
    if (group.holder.count == 0 || std::tie(part.holder.bytes, group.holder.stack) >
                                       std::tie(group.largest_stack_bytes, stack)) {
      group.largest_stack_bytes = part.holder.bytes;
      group.holder.stack = stack;
      group.holder.site = site;
    }
    group.holder.bytes += part.holder.bytes;
    group.holder.count += part.holder.count;
    group.holder.backward_bytes += part.holder.backward_bytes;
  }

  Holders result{.layer = layer};
  for (const auto& [key, group] : groups) {
    result.total_bytes += group.holder.bytes;
    result.largest.push_back(group.holder);
  }
  std::ranges::stable_sort(result.largest, std::greater(), &Holder::bytes);
  for (; result.largest.size() > limit; result.largest.pop_back()) {
    result.other_bytes += result.largest.back().bytes;
    result.other_count += result.largest.back().count;
    ++result.other_holders;
  }
  return result;
}

}  // namespace

Holders FindHolders(const DeviceSnapshot& snapshot, Layer layer, GroupBy by, size_t limit,
                    Sites& sites) {
  if (snapshot.basis == Basis::kSamples) {
    return {.layer = layer, .total_bytes = snapshot.usage.polled, .measured = false};
  }
  if (snapshot.basis == Basis::kCounters && layer == Layer::kAllocator) {
    return {.layer = layer, .total_bytes = snapshot.usage.allocated, .measured = false};
  }
  return Rank(GroupByStack(snapshot, layer), layer, by, limit, sites);
}

Holders FindNeverFreed(const DeviceSnapshot& at_end, const Abandoned& abandoned, size_t limit,
                       Sites& sites) {
  auto stacks = GroupByStack(at_end, Layer::kDriver);
  for (const auto& [key, total] : abandoned.totals()) {
    if (key.first != at_end.device) continue;
    stacks[key.second].holder.bytes += total.bytes;
    stacks[key.second].holder.count += total.count;
  }
  return Rank(stacks, Layer::kDriver, GroupBy::kLine, limit, sites);
}

}  // namespace vramshim
