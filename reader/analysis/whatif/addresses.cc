#include "reader/analysis/whatif/addresses.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <ranges>

#include "reader/analysis/whatif/requests.h"

namespace vramshim::whatif {
namespace {

constexpr uint64_t kTopAddress = 0x7f00'0000'0000;
constexpr uint64_t kAlignmentGap = uint64_t{2} << 20;  // A hole this small is only padding.

std::optional<uint64_t> HighestGap(const AddressRanges& taken, uint64_t bottom, uint64_t top,
                                   uint64_t size) {
  for (auto range = std::make_reverse_iterator(taken.lower_bound(top));
       range != taken.rend() && top >= bottom + size && top < range->second + size; ++range) {
    top = range->first;
  }
  if (top < bottom + size) return std::nullopt;
  return top - size;
}

}  // namespace

void SeenAddresses::Note(uint64_t address, uint64_t size) {
  if (address >= kMaxBytes || size >= kMaxBytes) return;
  uint64_t end = address + size;
  auto range = ranges_.upper_bound(address);
  if (range != ranges_.begin() && std::prev(range)->second + kAlignmentGap >= address) --range;
  for (; range != ranges_.end() && range->first <= end + kAlignmentGap;
       range = ranges_.erase(range)) {
    address = std::min(address, range->first);
    end = std::max(end, range->second);
  }
  ranges_[address] = end;
}

bool AddressSpace::IsVacant(uint64_t address, uint64_t size) const {
  const auto above = taken_.lower_bound(address + size);
  return address < kMaxBytes && (above == taken_.begin() || std::prev(above)->second <= address);
}

uint64_t AddressSpace::Guess(uint64_t size) const {
  for (const auto& [start, end] : seen_ | std::views::reverse) {
    // Nothing is known to lie below the lowest.
    const uint64_t bottom = start == seen_.begin()->first ? 0 : start;
    if (const auto address = HighestGap(taken_, bottom, end, size)) return *address;
  }
  return HighestGap(taken_, 0, kTopAddress, size)
      .value_or(taken_.empty() ? kTopAddress : taken_.rbegin()->second);
}

}  // namespace vramshim::whatif
