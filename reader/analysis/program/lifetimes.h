// How each block ended, in two bits an event.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "reader/model/state.h"

namespace vramshim {

enum class Fate : uint8_t {
  kLive,
  kBrief,   // Freed within the phase that made it.
  kLasted,  // Freed after that.
  kKept,    // Freed several steps later.
};

// A block is known by the position of its origin.
class Lifetimes {
 public:
  void NoteAllocation(Position block) { latest_[allocations_++ % latest_.size()] = block; }
  // Whether it is among the last few dozen.
  bool IsRecent(Position block) const { return block >= latest_[allocations_ % latest_.size()]; }

  void Set(Position block, Fate fate) {
    if (block / kPerByte >= fates_.size()) fates_.resize((block / kPerByte) + kGrowth);
    fates_[block / kPerByte] |= static_cast<uint8_t>(fate) << Shift(block);
  }
  Fate Get(Position block) const {
    if (block / kPerByte >= fates_.size()) return Fate::kLive;
    return static_cast<Fate>(fates_[block / kPerByte] >> Shift(block) & 3);
  }

  // The exception frees what the phase had made so far, which says nothing of what it was for.
  void NoteFailure(Position phase_began, Position failure) {
    cuts_.push_back({std::max(phase_began, last_failure()), failure});
  }
  Position last_failure() const { return cuts_.empty() ? 0 : cuts_.back().end; }
  bool WasCutShort(Position block) const {
    const auto cut = std::ranges::lower_bound(cuts_, block, {}, &Cut::end);
    return cut != cuts_.end() && cut->begin <= block;
  }

 private:
  static constexpr size_t kPerByte = 4;
  static constexpr size_t kGrowth = 4096;
  struct Cut {
    Position begin, end;
  };

  static int Shift(Position block) { return static_cast<int>(block % kPerByte) * 2; }

  std::vector<uint8_t> fates_;
  std::array<Position, 32> latest_ = {};
  uint64_t allocations_ = 0;
  std::vector<Cut> cuts_;
};

}  // namespace vramshim
