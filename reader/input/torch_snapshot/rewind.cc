#include "reader/input/torch_snapshot/rewind.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"

namespace vramshim::torch_snapshot {
namespace {

bool IsFree(Action action) {
  return action == Action::kFreeRequested || action == Action::kFreeCompleted ||
         action == Action::kFree;
}

bool AddsMemory(Action action) {
  return action == Action::kSegmentAlloc || action == Action::kSegmentMap;
}

bool RemovesMemory(Action action) {
  return action == Action::kSegmentFree || action == Action::kSegmentUnmap;
}

// The reserved addresses. Neighbouring runs of an expandable segment are not merged.
class SegmentMap {
 public:
  const Segment* Containing(uint64_t address) const {
    auto entry = segments_.upper_bound(address);
    if (entry == segments_.begin() || (--entry)->second.end() <= address) return nullptr;
    return &entry->second;
  }

  void Add(const Segment& segment) {
    Cut(segment.address, segment.end());
    if (segment.size != 0) segments_.emplace(segment.address, segment);
  }

  void Cut(uint64_t begin, uint64_t end) {
    while (begin < end) {
      auto entry = segments_.lower_bound(end);
      if (entry == segments_.begin() || (--entry)->second.end() <= begin) return;
      Segment part = entry->second;
      const uint64_t part_end = part.end();
      segments_.erase(entry);
      if (part.address < begin) {
        part.size = begin - part.address;
        segments_.emplace(part.address, part);
      }
      if (part_end > end) {
        part.address = end;
        part.size = part_end - end;
        segments_.emplace(end, part);
      }
    }
  }

  std::vector<Segment> List() const {
    const auto values = segments_ | std::views::values;
    return {values.begin(), values.end()};
  }

  std::vector<Segment> Without(const SegmentMap& other) const {
    SegmentMap rest = *this;
    for (const auto& [address, segment] : other.segments_) rest.Cut(address, segment.end());
    return rest.List();
  }

 private:
  absl::btree_map<uint64_t, Segment> segments_;
};

class Rewinder {
 public:
  Rewinder(const DeviceRecord& device, const AllocatorRules& rules)
      : device_(device), rules_(rules) {
    const bool has_private_pools = std::ranges::any_of(
        device.last.segments, [](const Segment& segment) { return segment.pool != 0; });
    unstated_pool_ = has_private_pools ? format::kUnknown : 0;
  }

  Rewound Run() {
    for (const Segment& segment : device_.last.segments) segments_.Add(segment);
    const SegmentMap last_segments = segments_;
    GoBack();
    result_.first.segments = segments_.List();
    SizeOldBlocks();
    GoForward();
    CompareWithLastState();
    result_.vanished.segments = segments_.Without(last_segments);
    result_.appeared.segments = last_segments.Without(segments_);
    std::erase_if(result_.first.blocks, [](const Block& block) { return block.size == 0; });
    return std::move(result_);
  }

 private:
  // One of the two is set.
  struct Live {
    Entry* entry;
    Block* old;
  };

  Segment SegmentOf(const Entry& entry) const {
    Segment segment{entry.address, entry.size, entry.stream, entry.pool};
    segment.expandable =
        entry.action == Action::kSegmentMap || entry.action == Action::kSegmentUnmap;
    segment.small = segment.expandable ? entry.size % rules_.PageSize(false) != 0
                                       : entry.size == AllocatorRules::kSmallSegment;
    if (segment.expandable) {
      for (const uint64_t beside : {segment.address - 1, segment.end()}) {
        const Segment* other = segments_.Containing(beside);
        if (other == nullptr || !other->expandable || other->stream != segment.stream) continue;
        segment.small = other->small;
        if (segment.pool == format::kUnknown) segment.pool = other->pool;
      }
    }
    if (segment.pool == format::kUnknown) segment.pool = unstated_pool_;
    return segment;
  }

  void GoBack() {
    absl::flat_hash_map<uint64_t, Block> blocks;
    for (const Block& block : device_.last.blocks) blocks[block.address] = block;
    for (size_t index = device_.trace.size(); index-- > 0;) {
      if (index >= kEntriesAhead) __builtin_prefetch(device_.trace[index - kEntriesAhead]);
      Entry* const entry = device_.trace[index];
      if (entry->action == Action::kAlloc) {
        const auto block = blocks.find(entry->address);
        if (block == blocks.end()) continue;
        // A block of another request came after the trace had stopped.
        if (block->second.size != 0 && block->second.requested != entry->requested) continue;
        blocks.erase(block);
      } else if (IsFree(entry->action)) {
        UndoFree(*entry, blocks);
      } else if (AddsMemory(entry->action)) {
        if (const Segment* segment = segments_.Containing(entry->address)) {
          entry->pool = segment->pool;
        }
        segments_.Cut(entry->address, entry->address + entry->size);
      } else if (RemovesMemory(entry->action)) {
        segments_.Add(SegmentOf(*entry));
      }
    }
    for (const auto& [address, block] : blocks) result_.first.blocks.push_back(block);
    std::ranges::sort(result_.first.blocks, {}, &Block::address);
  }

  // A size of zero is yet to be worked out.
  static void UndoFree(const Entry& entry, absl::flat_hash_map<uint64_t, Block>& blocks) {
    Block& block = blocks[entry.address];
    if (!block.waiting || entry.action != Action::kFreeRequested) {
      block = {.address = entry.address, .requested = entry.requested, .stream = entry.stream};
    }
    block.waiting = entry.action == Action::kFreeCompleted;
  }

  // The size of a block that takes the front of a hole, which the next block or its segment ends.
  uint64_t SizeAt(uint64_t address, uint64_t requested, uint64_t next,
                  const Segment* segment) const {
    const uint64_t rounded = rules_.Round(requested);
    if (segment == nullptr || segment->expandable) return rounded;
    return rules_.BlockSize(rounded, std::min(next, segment->end()) - address, false);
  }

  // For those that are older than the trace and freed within it. Free space after such a block
  // may begin with a tail of its own, which shows only if that space is used.
  void SizeOldBlocks() {
    uint64_t next = format::kUnknown;
    for (Block& block : result_.first.blocks | std::views::reverse) {
      if (block.size == 0) {
        const Segment* segment = segments_.Containing(block.address);
        block.size = SizeAt(block.address, block.requested, next, segment);
        if (segment != nullptr) {
          block.pool = segment->pool;
          block.size_estimated = !segment->small && !segment->expandable &&
                                 block.address + block.size < std::min(next, segment->end());
        }
      }
      next = block.address;
      live_.emplace(block.address, Live{nullptr, &block});
    }
  }

  void GoForward() {
    const std::vector<Entry*>& trace = device_.trace;
    for (size_t index = 0; index < trace.size(); ++index) {
      if (index + kEntriesAhead < trace.size()) __builtin_prefetch(trace[index + kEntriesAhead]);
      Entry* const entry = trace[index];
      if (entry->action == Action::kAlloc) {
        Allocate(*entry);
      } else if (entry->action == Action::kFreeCompleted || entry->action == Action::kFree) {
        live_.erase(entry->address);
      } else if (AddsMemory(entry->action) || RemovesMemory(entry->action)) {
        const Segment* held = segments_.Containing(entry->address);
        const Segment segment = SegmentOf(*entry);
        entry->pool = held != nullptr ? held->pool : segment.pool;
        segments_.Cut(segment.address, segment.end());
        if (AddsMemory(entry->action)) segments_.Add(segment);
      }
    }
  }

  void Allocate(Entry& entry) {
    const uint64_t least_end = entry.address + std::max<uint64_t>(entry.requested, 1);
    auto next = live_.lower_bound(entry.address);
    while (next != live_.end() && next->first < least_end) next = Displace(next);
    const Segment* segment = segments_.Containing(entry.address);
    if (next != live_.begin()) {
      const auto before = std::prev(next);
      if (Block* old = before->second.old; old != nullptr) {
        const uint64_t end = old->address + old->size;
        if (end > entry.address) {
          next = Displace(before);
        } else if (old->size_estimated && segment != nullptr && old->address >= segment->address &&
                   entry.address - end <= AllocatorRules::kMaxSmallBlock) {
          old->size = entry.address - old->address;
          old->size_estimated = false;
        }
      }
    }
    entry.size = SizeAt(entry.address, entry.requested,
                        next == live_.end() ? format::kUnknown : next->first, segment);
    if (segment != nullptr) entry.pool = segment->pool;
    live_.emplace_hint(next, entry.address, Live{&entry, nullptr});
  }

  // For a block that lies where the trace puts another. If it seemed old, it came afterwards.
  absl::btree_map<uint64_t, Live>::iterator Displace(absl::btree_map<uint64_t, Live>::iterator at) {
    if (at->second.old != nullptr) at->second.old->size = 0;
    return live_.erase(at);
  }

  void CompareWithLastState() {
    std::vector<std::pair<Entry*, uint64_t>> true_sizes;
    for (const Block& block : device_.last.blocks) {
      const auto found = live_.find(block.address);
      Entry* entry = found == live_.end() ? nullptr : found->second.entry;
      if (found == live_.end() || (entry != nullptr && entry->requested != block.requested)) {
        result_.appeared.blocks.push_back(block);
        continue;
      }
      if (entry != nullptr) {
        result_.unruly_blocks += entry->size != block.size ? 1 : 0;
        true_sizes.emplace_back(entry, block.size);
      }
      live_.erase(found);
    }
    for (const auto& [address, live] : live_) result_.vanished.blocks.push_back({address});
    if (result_.unruly_blocks == 0) return;
    for (Entry* entry : device_.trace) entry->size_estimated = true;
    for (const auto& [entry, size] : true_sizes) {
      entry->size = size;
      entry->size_estimated = false;
    }
  }

  const DeviceRecord& device_;
  const AllocatorRules& rules_;
  uint64_t unstated_pool_;
  SegmentMap segments_;
  absl::btree_map<uint64_t, Live> live_;
  Rewound result_;
};

}  // namespace

Rewound Rewind(const DeviceRecord& device, const AllocatorRules& rules) {
  return Rewinder(device, rules).Run();
}

}  // namespace vramshim::torch_snapshot
