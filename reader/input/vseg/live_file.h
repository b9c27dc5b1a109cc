#pragma once

#include <cstdint>
#include <vector>

#include "recorder/files.h"
#include "recorder/format.h"

namespace vramshim::vseg {

// The committed records of a segment that was still mapped.
class LiveFile {
 public:
  // `chunk_count` is how many the file should have. While a process writes to it, a chunk that
  // looks damaged is read again.
  LiveFile(const recorder::File& file, uint64_t chunk_count, bool being_written);
  LiveFile(LiveFile&&) = default;
  LiveFile& operator=(LiveFile&&) = default;

  void DropAfter(uint64_t sequence);

  // In order of number.
  const std::vector<const format::RecordHeader*>& records() const { return records_; }
  const format::LiveStatus& status() const { return status_; }
  uint64_t damaged_chunks() const { return damaged_chunks_; }
  bool cut_short() const { return cut_short_; }

 private:
  // Returns whether all of them were empty.
  bool ReadChunks(const recorder::File& file, size_t first, size_t count, bool being_written);

  std::vector<std::vector<uint64_t>> pieces_;
  std::vector<const format::RecordHeader*> records_;
  format::LiveStatus status_ = {};
  uint64_t damaged_chunks_ = 0;
  bool cut_short_ = false;
};

}  // namespace vramshim::vseg
