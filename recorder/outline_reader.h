// Reads the shapes and texts of stored records, without their fields and without the heap.
#pragma once

#include <span>
#include <string_view>

#include "recorder/headers.h"
#include "recorder/pages.h"

namespace vramshim::recorder {

struct Outline {
  uint64_t sequence;  // Orders the records of one result, and no more.
  format::Shape shape;
  std::string_view text;
};

// A result is in order, lacks what is damaged, and lasts until the next call.
class OutlineReader {
 public:
  std::span<const Outline> OfBlock(const File& file, const BlockAt& block);
  std::span<const Outline> OfLiveFile(const File& file);

 private:
  std::string_view Unpack(const File& file, const BlockAt& block);

  Pages<uint64_t> stored_;
  Pages<char> unpacked_;
  Pages<char> decompressor_space_;
  Pages<Outline> outlines_;
};

}  // namespace vramshim::recorder
