// What a PyTorch memory snapshot says, stored compactly.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "reader/allocator/rules.h"
#include "reader/input/import/byte_reader.h"
#include "reader/input/import/large_array.h"
#include "reader/input/symbols.h"

namespace vramshim::torch_snapshot {

inline constexpr size_t kMaxEntries = 100'000'000;

enum class Action : uint8_t {
  kAlloc,
  kFreeRequested,
  kFreeCompleted,
  kFree,  // Both at once, in the oldest files.
  kSegmentAlloc,
  kSegmentFree,
  kSegmentMap,
  kSegmentUnmap,
  kOom,
  kMarker,  // Known, and changes nothing.
  kUnknown,
};

// Stacks and labels are ids in the snapshot's own Symbols.
struct Entry {
  uint64_t address = 0;  // For kOom, the device's free bytes or kUnknown.
  uint64_t requested = 0;
  uint64_t size = 0;  // The true size, which Rewind() works out.
  uint64_t stream = 0;
  uint64_t pool = format::kUnknown;
  int64_t time_us = 0;  // Since 1970. Zero in files that have no times.
  StackId stack = 0;
  StringId label = 0;
  Action action = Action::kUnknown;
  bool size_estimated = false;
  bool in_a_trace = false;
};

struct Block {
  uint64_t address = 0;
  uint64_t size = 0;
  uint64_t requested = 0;
  uint64_t stream = 0;
  uint64_t pool = format::kUnknown;
  StackId stack = 0;
  bool waiting = false;
  bool size_estimated = false;
};

struct Segment {
  uint64_t address = 0;
  uint64_t size = 0;
  uint64_t stream = 0;
  uint64_t pool = format::kUnknown;
  StackId stack = 0;
  bool expandable = false;
  bool small = false;

  uint64_t end() const { return address + size; }
};

// Free blocks are left out.
struct State {
  std::vector<Segment> segments;
  std::vector<Block> blocks;

  bool empty() const { return segments.empty() && blocks.empty(); }
};

struct DeviceRecord {
  State last;                 // When the snapshot was taken.
  std::vector<Entry*> trace;  // Oldest first, without markers and unknown actions.
};

// A trace is far larger than any cache, so whoever walks it fetches entries this far ahead.
inline constexpr size_t kEntriesAhead = 24;

struct Annotation {
  int64_t time_us = 0;
  StringId name = 0;
  bool begins = false;
};

struct Snapshot {
  Symbols symbols;
  LargeArray<Entry> entries;
  std::deque<Entry> repeated_entries;  // Copies, where traces have one entry several times.
  std::map<uint8_t, DeviceRecord> devices;
  std::vector<Annotation> annotations;  // By time.
  std::optional<std::string> conf;      // PYTORCH_CUDA_ALLOC_CONF
  AllocatorRules rules;
  uint64_t ooms = 0;
  uint64_t unknown_entries = 0;
  uint64_t malformed_items = 0;  // Entries, segments and blocks that lack an address or a size.
};

// An error names the file.
absl::Status ReadSnapshot(ByteReader& reader, Snapshot& snapshot);

}  // namespace vramshim::torch_snapshot
