// PyTorch's caching allocator for one device: best fit, splitting, merging, and giving cache back
// when the device is full. It hands out addresses, and no memory stands behind them.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/btree_set.h"
#include "reader/input/allocator_rules.h"

namespace vramshim {

// Of the rules it follows those for sizes. Segments are never expandable, and max_split_size only
// keeps a block from being split.
class BlockAllocator {
 public:
  // A block serves only requests of the arena that its segment was made for.
  struct Arena {
    uint64_t pool = 0;
    uint64_t stream = 0;
    friend auto operator<=>(const Arena&, const Arena&) = default;
  };

  // Where segments come from.
  class Driver {
   public:
    virtual ~Driver() = default;
    // The address, or nothing if the device is full.
    virtual std::optional<uint64_t> AllocateSegment(uint64_t size, Arena arena) = 0;
    virtual void FreeSegment(uint64_t address, uint64_t size, Arena arena) = 0;
  };

  using Handle = uint32_t;
  struct Block {
    Handle handle = 0;
    uint64_t address = 0;
    uint64_t size = 0;
  };

  BlockAllocator(const AllocatorRules& rules, Driver& driver) : rules_(rules), driver_(driver) {}

  // Nothing if the driver has no room even after ReleaseCache, which is an OOM.
  std::optional<Block> Allocate(uint64_t requested, Arena arena);
  void Free(Handle handle);
  // Gives back each segment of the default pool that is all free, as empty_cache() does.
  void ReleaseCache();

  const AllocatorRules& rules() const { return rules_; }
  uint64_t allocated() const { return allocated_; }
  uint64_t reserved() const { return reserved_; }

 private:
  static constexpr Handle kNone = 0;

  // A block, in use or free, linked to its neighbours within the segment.
  struct Piece {
    Arena arena;
    uint64_t address = 0;
    uint64_t size = 0;
    Handle before = kNone;
    Handle after = kNone;
    bool small = false;
    bool free = false;
  };

  // Ordered so that the first one not below a request is its best fit.
  struct Hole {
    Arena arena;
    bool small;
    uint64_t size;
    uint64_t address;
    Handle handle;
    friend auto operator<=>(const Hole&, const Hole&) = default;
  };

  Handle TakeBestFit(uint64_t rounded, Arena arena);
  Handle TakeNewSegment(uint64_t rounded, Arena arena);
  void Split(Handle handle, uint64_t size);
  // `second` ceases to exist. Neither may be among the holes.
  void Merge(Handle first, Handle second);
  Handle Store(const Piece& piece);
  Hole HoleOf(Handle handle) const;

  AllocatorRules rules_;
  Driver& driver_;
  std::vector<Piece> pieces_ = {Piece{}};  // The first stands for kNone, and is never free.
  std::vector<Handle> unused_handles_;
  absl::btree_set<Hole> holes_;
  uint64_t allocated_ = 0;
  uint64_t reserved_ = 0;
};

}  // namespace vramshim
