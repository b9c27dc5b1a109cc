// BlockAllocator's expandable segments: long ranges of addresses, mapped a page at a time.
#include <algorithm>
#include <utility>

#include "reader/allocator/block_allocator.h"

namespace vramshim {

uint64_t BlockAllocator::SpanOf(const Bin& bin) const {
  return RoundUp(traits_.expandable_span, rules_.PageSize(bin.small));
}

// What was mapped before a refusal stays mapped.
BlockAllocator::Handle BlockAllocator::Expand(uint64_t rounded, Bin& bin) {
  Handle handle = FindSpan(rounded, bin);
  if (pieces_[handle].state == State::kUnmapped) handle = Map(handle, rounded);
  while (handle != kNone && pieces_[handle].size < rounded) {
    handle = Map(pieces_[handle].after, rounded - pieces_[handle].size);
  }
  if (handle != kNone) Unlist(handle);
  return handle;
}

// The listed piece that begins the lowest run of free and unmapped ones that is long enough.
BlockAllocator::Handle BlockAllocator::FindSpan(uint64_t rounded, Bin& bin) {
  for (const auto& [address, unmapped] : bin.unmapped) {
    const Handle before = pieces_[unmapped].before;
    const Handle first = pieces_[before].state == State::kFree ? before : unmapped;
    uint64_t length = 0;
    for (Handle at = first; length < rounded && pieces_[at].state != State::kUsed;
         at = pieces_[at].after) {
      length += pieces_[at].size;
    }
    if (length >= rounded) return first;
  }
  const uint64_t span = SpanOf(bin);
  if (rounded > span) return kNone;
  const std::optional<uint64_t> address = driver_.ReserveAddresses(span);
  if (!address) return kNone;
  const Handle handle = NewSegment(bin, *address, span, State::kUnmapped);
  List(handle);
  return handle;
}

// Maps up to `bytes` at its front, in whole pages. Returns the listed hole that they are part of.
BlockAllocator::Handle BlockAllocator::Map(Handle unmapped, uint64_t bytes) {
  const uint64_t page = rules_.PageSize(pieces_[unmapped].bin->small);
  const uint64_t size = std::min(pieces_[unmapped].size, RoundUp(bytes, page));
  if (!driver_.CanMap(size)) {
    refused_ = RoundUp(bytes, page);
    return kNone;
  }
  AddReserved(size);
  Unlist(unmapped);
  if (size < pieces_[unmapped].size) List(Split(unmapped, size));
  pieces_[unmapped].state = State::kFree;
  const Handle hole = Coalesce(unmapped);
  List(hole);
  return hole;
}

std::pair<uint64_t, uint64_t> BlockAllocator::WholePages(const Piece& piece) const {
  const uint64_t page = rules_.PageSize(piece.bin->small);
  const uint64_t begin = RoundUp(piece.address - piece.base, page);
  const uint64_t end = (piece.end() - piece.base) / page * page;
  return {piece.base + begin, end > begin ? end - begin : 0};
}

void BlockAllocator::Unmap(Handle handle) {
  const auto [address, size] = WholePages(pieces_[handle]);
  if (size == 0) return;
  Unlist(handle);
  if (const uint64_t front = address - pieces_[handle].address; front != 0) {
    List(std::exchange(handle, Split(handle, front)));
  }
  if (size < pieces_[handle].size) List(Split(handle, size));
  reserved_ -= size;
  pieces_[handle].state = State::kUnmapped;
  handle = Coalesce(handle);
  if (pieces_[handle].is_whole()) {
    driver_.FreeAddresses(pieces_[handle].address);
    unused_handles_.push_back(handle);
  } else {
    List(handle);
  }
}

// Where its segment began is not known, so the lowest run stands for the beginning.
BlockAllocator::Handle BlockAllocator::AdoptRun(const Extent& extent, Bin& bin) {
  Handle handle = bin.unmapped.empty() ? kNone : bin.unmapped.rbegin()->second;
  if (extent.address > pieces_[handle].address &&
      extent.address + extent.size <= pieces_[handle].end()) {
    handle = Split(handle, extent.address - pieces_[handle].address);
  } else {
    handle = NewSegment(bin, extent.address, std::max(SpanOf(bin), extent.size), State::kUnmapped);
  }
  if (extent.size < pieces_[handle].size) List(Split(handle, extent.size));
  pieces_[handle].state = State::kFree;
  return handle;
}

}  // namespace vramshim
