#include "reader/input/vseg/live_file.h"

#include <algorithm>

#include "recorder/record.h"

namespace vramshim::vseg {
namespace {

constexpr size_t kChunkWords = format::kChunkSize / 8;
constexpr size_t kChunksAtOnce = 32;
constexpr int kRereads = 5;

uint64_t OffsetOf(size_t chunk) { return (chunk + 1) * format::kChunkSize; }

}  // namespace

LiveFile::LiveFile(const recorder::File& file, uint64_t chunk_count, bool being_written) {
  file.Read(&status_, sizeof(status_), format::kLiveStatusOffset);
  chunk_count = std::min<uint64_t>(chunk_count, format::kMaxSegmentSize / format::kChunkSize);
  cut_short_ = file.Size() < OffsetOf(chunk_count);
  // Chunks are taken in order, so a long run of empty ones is the end.
  for (size_t first = 0; first < chunk_count; first += kChunksAtOnce) {
    const size_t count = std::min<size_t>(kChunksAtOnce, chunk_count - first);
    if (ReadChunks(file, first, count, being_written)) break;
  }
  if (!std::ranges::is_sorted(records_, format::BySequence)) {
    std::ranges::sort(records_, format::BySequence);
  }
}

bool LiveFile::ReadChunks(const recorder::File& file, size_t first, size_t count,
                          bool being_written) {
  std::vector<uint64_t>& words = pieces_.emplace_back(count * kChunkWords);
  const size_t bytes = file.ReadSome(words.data(), words.size() * 8, OffsetOf(first));
  bool all_empty = true;
  for (size_t index = 0; index * format::kChunkSize < bytes; ++index) {
    uint64_t* const chunk = &words[index * kChunkWords];
    if (*chunk == format::kEmptyChunk) continue;
    all_empty = false;
    bool intact = format::IsIntact(chunk);
    for (int attempt = 0; !intact && being_written && attempt < kRereads; ++attempt) {
      // The commit word first, so that the records are at least as new as it is.
      file.Read(chunk, 8, OffsetOf(first + index));
      file.Read(chunk + 1, format::kChunkCapacity, OffsetOf(first + index) + 8);
      intact = format::IsIntact(chunk);
    }
    if (!intact || !format::ForEachRecord(chunk, [&](const format::RecordHeader* record) {
          records_.push_back(record);
        })) {
      ++damaged_chunks_;
    }
  }
  return all_empty;
}

void LiveFile::DropAfter(uint64_t sequence) {
  while (!records_.empty() && records_.back()->sequence > sequence) records_.pop_back();
}

}  // namespace vramshim::vseg
