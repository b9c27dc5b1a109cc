#include "reader/model/block_table.h"

#include <bit>

namespace vramshim {

void BlockTable::RemoveFound() {
  found_ = nullptr;
  size_t hole = found_slot_;
  blocks_[slots_[hole].place].size = 0;
  free_places_.push_back(slots_[hole].place);
  // Later slots move up, where the hole would otherwise end their probe too soon.
  for (size_t at = (hole + 1) & mask_; slots_[at].place != kVacant; at = (at + 1) & mask_) {
    if (((at - slots_[at].hash) & mask_) >= ((at - hole) & mask_)) {
      slots_[std::exchange(hole, at)] = slots_[at];
    }
  }
  slots_[hole] = {};
}

[[gnu::noinline]] void BlockTable::Grow() {
  constexpr size_t kPlacesAtATime = 64;
  constexpr size_t kSlotsPerPlace = 8;  // Nearly every probe then ends where it begins.
  blocks_.resize(blocks_.size() + kPlacesAtATime);
  for (size_t i = 1; i <= kPlacesAtATime; ++i) free_places_.push_back(blocks_.size() - i);
  const size_t wanted = std::bit_ceil(kSlotsPerPlace * blocks_.size());
  if (wanted == slots_.size()) return;
  mask_ = wanted - 1;
  for (const Slot slot : std::exchange(slots_, std::vector<Slot>(wanted))) {
    if (slot.place != kVacant) slots_[Probe(blocks_[slot.place].address, slot.hash)] = slot;
  }
}

}  // namespace vramshim
