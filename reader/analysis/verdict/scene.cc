#include "reader/analysis/verdict/scene.h"

#include <algorithm>
#include <bit>

#include "reader/analysis/process/process.h"
#include "reader/analysis/verdict/limits.h"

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
  const bool is_cap = *failure.limit < *total - limits::kCountingError.Of(*total) ||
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

uint64_t Scene::PiecesFor(uint64_t bytes) const {
  // What is computed from a tensor takes a few times its size again.
  constexpr uint64_t kCopies = 4;
  const uint64_t room = std::max<uint64_t>(
      kCopies, bytes - std::min(bytes, shortfall()) + failure.usage.free_cache());
  return std::bit_ceil(std::clamp<uint64_t>(bytes / (room / kCopies), 2, uint64_t{1} << 40));
}

bool FailedBesideLoop(const Situation& situation, const Failure& failure) {
  const Habit& failed = situation.habits.back();
  const Activity work = failed.statement.activity;
  return failure.mark.step >= 2 && failed.is_new &&
         (work == Activity::kNone || work == Activity::kBuildingModel ||
          work == Activity::kLoadingWeights);
}

}  // namespace vramshim
