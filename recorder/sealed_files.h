#pragma once

#include <cstdint>

#include "recorder/files.h"
#include "recorder/threads.h"

namespace vramshim::recorder {

// The sealed files of one folder, oldest first.
struct SealedFiles {
  static constexpr size_t kCapacity = 40;

  struct Entry {
    uint64_t segment;  // The first, which names the file.
    uint64_t size;
    friend bool operator==(const Entry&, const Entry&) = default;
  };

  // Goes by the names. If there are too many, these are the newest.
  static SealedFiles List(const Path& folder, const char* suffix);

  Entry& last() { return entries[count - 1]; }
  uint64_t TotalSize() const;
  void RemoveAt(size_t index);
  bool operator==(const SealedFiles& other) const;

  // Moves the blocks of all files into the first, one file at a time. Rings as it gets on.
  bool Join(const Path& folder, Bell& progress);

  Entry entries[kCapacity] = {};
  size_t count = 0;
};

}  // namespace vramshim::recorder
