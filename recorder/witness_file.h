// Reads a witness file without the heap. witness.h is its specification.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "recorder/files.h"

namespace vramshim::recorder {

// The number in the first line of `lines` that is "key=number".
std::optional<uint64_t> FindNumber(std::string_view lines, std::string_view key);

class WitnessFile {
 public:
  explicit WitnessFile(const Path& path);

  bool is_ours() const { return size_ != 0; }
  std::optional<uint64_t> Get(std::string_view key) const {
    return FindNumber({text_, size_}, key);
  }

 private:
  char text_[32 << 10];  // Room for the thousand orphans that it may list.
  size_t size_;
};

}  // namespace vramshim::recorder
