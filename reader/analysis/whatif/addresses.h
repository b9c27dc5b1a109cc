// Where the driver would have put a replay's segments. Before 2.12, PyTorch takes the lower of two
// equal free blocks, so the segments' order bears on all that follows.
#pragma once

#include <cstdint>

#include "absl/container/btree_map.h"

namespace vramshim::whatif {

// Ends, by start. They do not overlap.
using AddressRanges = absl::btree_map<uint64_t, uint64_t>;

// The addresses that the driver was seen to hand out. The process's other mappings lie between
// them, so a hole that no segment ever used is taken to be occupied.
class SeenAddresses {
 public:
  void Note(uint64_t address, uint64_t size);
  const AddressRanges& ranges() const { return ranges_; }

 private:
  AddressRanges ranges_;
};

class AddressSpace {
 public:
  explicit AddressSpace(const SeenAddresses& seen) : seen_(seen.ranges()) {}

  bool IsVacant(uint64_t address, uint64_t size) const;
  // The highest gap that will do, since drivers hand addresses out from the top down.
  uint64_t Guess(uint64_t size) const;
  void Take(uint64_t address, uint64_t size) { taken_[address] = address + size; }
  void Release(uint64_t address) { taken_.erase(address); }

 private:
  const AddressRanges& seen_;
  AddressRanges taken_;
};

}  // namespace vramshim::whatif
