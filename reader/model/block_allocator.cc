#include "reader/model/block_allocator.h"

namespace vramshim {

std::optional<BlockAllocator::Block> BlockAllocator::Allocate(uint64_t requested, Arena arena) {
  const uint64_t rounded = rules_.Round(requested);
  Handle handle = TakeBestFit(rounded, arena);
  if (handle == kNone) handle = TakeNewSegment(rounded, arena);
  if (handle == kNone) {
    ReleaseCache();
    handle = TakeNewSegment(rounded, arena);
  }
  if (handle == kNone) return std::nullopt;

  const uint64_t size = rules_.BlockSize(rounded, pieces_[handle].size, false);
  if (size < pieces_[handle].size) Split(handle, size);
  pieces_[handle].free = false;
  allocated_ += size;
  return Block{handle, pieces_[handle].address, size};
}

void BlockAllocator::Free(Handle handle) {
  allocated_ -= pieces_[handle].size;
  if (const Handle after = pieces_[handle].after; pieces_[after].free) {
    holes_.erase(HoleOf(after));
    Merge(handle, after);
  }
  if (const Handle before = pieces_[handle].before; pieces_[before].free) {
    holes_.erase(HoleOf(before));
    Merge(before, handle);
    handle = before;
  }
  pieces_[handle].free = true;
  holes_.insert(HoleOf(handle));
}

void BlockAllocator::ReleaseCache() {
  for (auto hole = holes_.begin(); hole != holes_.end();) {
    const Piece& piece = pieces_[hole->handle];
    if (piece.before != kNone || piece.after != kNone || piece.arena.pool != 0) {
      ++hole;
      continue;
    }
    reserved_ -= piece.size;
    driver_.FreeSegment(piece.address, piece.size, piece.arena);
    unused_handles_.push_back(hole->handle);
    hole = holes_.erase(hole);
  }
}

BlockAllocator::Handle BlockAllocator::TakeBestFit(uint64_t rounded, Arena arena) {
  const bool small = AllocatorRules::IsSmall(rounded);
  const auto hole = holes_.lower_bound({arena, small, rounded, 0, kNone});
  if (hole == holes_.end() || hole->arena != arena || hole->small != small) return kNone;
  const Handle handle = hole->handle;
  holes_.erase(hole);
  return handle;
}

BlockAllocator::Handle BlockAllocator::TakeNewSegment(uint64_t rounded, Arena arena) {
  const uint64_t size = rules_.SegmentSize(rounded);
  const std::optional<uint64_t> address = driver_.AllocateSegment(size, arena);
  if (!address) return kNone;
  reserved_ += size;
  return Store({.arena = arena,
                .address = *address,
                .size = size,
                .small = AllocatorRules::IsSmall(rounded)});
}

void BlockAllocator::Split(Handle handle, uint64_t size) {
  Piece rest = pieces_[handle];
  rest.address += size;
  rest.size -= size;
  rest.before = handle;
  rest.free = true;
  const Handle stored = Store(rest);
  if (rest.after != kNone) pieces_[rest.after].before = stored;
  pieces_[handle].after = stored;
  pieces_[handle].size = size;
  holes_.insert(HoleOf(stored));
}

void BlockAllocator::Merge(Handle first, Handle second) {
  const Handle after = pieces_[second].after;
  pieces_[first].size += pieces_[second].size;
  pieces_[first].after = after;
  if (after != kNone) pieces_[after].before = first;
  unused_handles_.push_back(second);
}

BlockAllocator::Handle BlockAllocator::Store(const Piece& piece) {
  if (unused_handles_.empty()) {
    pieces_.push_back(piece);
    return static_cast<Handle>(pieces_.size() - 1);
  }
  const Handle handle = unused_handles_.back();
  unused_handles_.pop_back();
  pieces_[handle] = piece;
  return handle;
}

BlockAllocator::Hole BlockAllocator::HoleOf(Handle handle) const {
  const Piece& piece = pieces_[handle];
  return {piece.arena, piece.small, piece.size, piece.address, handle};
}

}  // namespace vramshim
