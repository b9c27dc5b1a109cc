#include "reader/analysis/verdict/scene.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

#include "reader/analysis/process/memory_fraction.h"

namespace vramshim {

uint64_t Scene::size() const {
  return account.total.value_or(std::max(failure.usage.reserved, failure.usage.driver) +
                                free().value_or(0));
}

std::optional<uint64_t> Scene::free() const {
  return failure.device_free ? IfSize(*failure.device_free) : account.Bytes(RowKind::kFree);
}

uint64_t Scene::needed() const {
  // Some tools say only that a request failed.
  if (!IfKnown(failure.requested)) return free().value_or(0) + 1;
  return std::min(std::max(failure.requested, failure.segment_size.value_or(0)), uint64_t{1} << 60);
}

std::optional<uint64_t> Scene::binding_cap() const {
  const std::optional<uint64_t> total = IdentifyDevice(info(), failure.device).total_bytes;
  if (!failure.limit || !total) return std::nullopt;
  // With no cap the limit is the device's size, which PyTorch may count a little differently.
  const bool is_cap = *failure.limit < *total - (*total / 1000) ||
                      MemoryFractionBehind(info(), failure.device, *failure.limit);
  const bool binds = is_cap && failure.usage.reserved + needed() > *failure.limit;
  return binds ? failure.limit : std::nullopt;
}

uint64_t Scene::shortfall() const {
  const uint64_t on_device = needed() - std::min(needed(), free().value_or(0));
  const std::optional<uint64_t> cap = binding_cap();
  return cap ? std::max(on_device, failure.usage.reserved + needed() - *cap) : on_device;
}

uint64_t Scene::usable() const {
  const uint64_t held = oom.has_allocator
                            ? std::max(failure.usage.reserved, failure.usage.allocated)
                            : failure.usage.driver;
  return binding_cap().value_or(held - std::min(held, account.asleep) + free().value_or(0));
}

bool FailedBesideLoop(const Situation& situation, const Failure& failure) {
  const Habit& failed = situation.habits.back();
  const Activity work = failed.statement.activity;
  return failure.mark.step >= 2 && failed.is_new &&
         (work == Activity::kNone || work == Activity::kBuildingModel ||
          work == Activity::kLoadingWeights);
}

Holder Blame::Largest(Sites& sites) const {
  std::vector<std::pair<StackId, uint64_t>> stacks(by_stack_.begin(), by_stack_.end());
  std::ranges::sort(stacks, std::greater(),
                    [](const auto& each) { return std::pair(each.second, each.first); });
  std::map<std::tuple<std::string_view, uint32_t, uint64_t>, Holder> lines;
  Holder largest;
  for (const auto& [stack, bytes] : stacks) {
    const Site& site = sites.SiteOf(stack);
    const CodeFrame frame = site.frame.value_or(CodeFrame{});
    Holder& line = lines
                       .try_emplace({frame.file, frame.line, frame.line == 0 ? frame.address : 0},
                                    Holder{.stack = stack, .site = site})
                       .first->second;
    line.bytes += bytes;
    if (line.bytes > largest.bytes) largest = line;
  }
  return largest;
}

}  // namespace vramshim
