// Records as they lie in memory, and finding them in a chunk.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "recorder/format.h"
#include "recorder/record_kinds.h"

namespace vramshim::format {

inline const uint64_t* FieldsOf(const RecordHeader& record) {
  return reinterpret_cast<const uint64_t*>(&record + 1);
}

inline uint64_t FieldOf(const RecordHeader& record, size_t index) {
  return index < record.shape.field_count ? FieldsOf(record)[index] : 0;
}

inline std::string_view TextOf(const RecordHeader& record) {
  return {reinterpret_cast<const char*>(FieldsOf(record) + record.shape.field_count),
          record.shape.text_size};
}

inline uint32_t CommittedLength(const uint64_t* chunk) { return static_cast<uint32_t>(*chunk); }

// Whether the chunk's records are as its writer committed them.
inline bool IsIntact(const uint64_t* chunk) {
  const uint32_t length = CommittedLength(chunk);
  if (length > kChunkCapacity || length % 8 != 0) return false;
  uint64_t sum = kChecksumSeed;
  for (size_t word = 1; word <= length / 8; ++word) sum = AddToChecksum(sum, chunk[word]);
  return *chunk == CommitWord(length, sum);
}

// Returns false, having stopped, at a record that cannot be one.
template <typename Visit>
bool ForEachRecord(const uint64_t* chunk, Visit visit) {
  size_t left = CommittedLength(chunk);
  if (left > kChunkCapacity) return false;
  for (const uint64_t* at = chunk + 1; left >= sizeof(RecordHeader);) {
    const auto* record = reinterpret_cast<const RecordHeader*>(at);
    const size_t size = RecordSize(record->shape);
    if (!IsValid(record->shape) || size > left) return false;
    visit(record);
    at += size / 8;
    left -= size;
  }
  return left == 0;
}

inline bool BySequence(const RecordHeader* a, const RecordHeader* b) {
  return a->sequence < b->sequence;
}

inline void AddToTotals(const RecordHeader& record, Totals& totals) {
  totals.events += EventCount(record.shape);
  if (record.shape.role() == Role::kFailure && record.shape.space() == Space::kBlocks) {
    ++totals.failures;
  }
  if (record.time_ns > totals.last_time_ns) totals.last_time_ns = record.time_ns;
}

inline void AddToTotals(const LiveStatus& status, Totals& totals) {
  totals.lost_events += status.lost_events;
  if (status.heartbeat_unix_ns > totals.heartbeat_unix_ns) {
    totals.heartbeat_unix_ns = status.heartbeat_unix_ns;
  }
  if (status.ending.revision > totals.ending.revision) totals.ending = status.ending;
}

}  // namespace vramshim::format
