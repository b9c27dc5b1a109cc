// Who holds a device's memory.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "reader/analysis/program/sites.h"
#include "reader/model/abandoned.h"
#include "reader/model/state.h"

namespace vramshim {

enum class GroupBy : uint8_t { kLine, kStack };
// A framework allocator's blocks, or what the driver handed out.
enum class Layer : uint8_t { kAllocator, kDriver };

struct Holder {
  StackId stack = 0;  // Of a line's stacks, the one that holds the most.
  Site site;
  uint64_t bytes = 0;
  uint64_t count = 0;
  uint64_t backward_bytes = 0;  // The part that was allocated in backward.

  void operator+=(const Holder& other) {
    bytes += other.bytes;
    count += other.count;
    backward_bytes += other.backward_bytes;
  }
};

// Adds up bytes by stack, to find the lines with the most.
class Blame {
 public:
  void Add(StackId stack, uint64_t bytes, uint64_t count = 1, bool in_backward = false) {
    by_stack_[stack] += {.bytes = bytes, .count = count, .backward_bytes = in_backward ? bytes : 0};
    total_ += bytes;
  }
  uint64_t total() const { return total_; }
  // The largest first.
  std::vector<Holder> Ranked(GroupBy by, Sites& sites) const;
  Holder Largest(Sites& sites) const;

 private:
  absl::flat_hash_map<StackId, Holder> by_stack_;
  uint64_t total_ = 0;
};

struct Holders {
  Layer layer = Layer::kAllocator;
  std::vector<Holder> largest;  // First the one with the most bytes.
  uint64_t total_bytes = 0;
  uint64_t other_bytes = 0;  // Those past the limit.
  uint64_t other_count = 0;
  uint64_t other_holders = 0;
  bool measured = true;  // False if the source polled only the total.
};

inline Layer DefaultLayer(const DeviceSnapshot& snapshot) {
  return snapshot.has_allocator ? Layer::kAllocator : Layer::kDriver;
}

// Blocks that are waiting to be freed have no holder.
Holders FindHolders(const DeviceSnapshot& snapshot, Layer layer, GroupBy by, size_t limit,
                    Sites& sites);

// By line: the driver's memory that was left at the end, or that went only with its context.
Holders FindNeverFreed(const DeviceSnapshot& at_end, const Abandoned& abandoned, size_t limit,
                       Sites& sites);

}  // namespace vramshim
