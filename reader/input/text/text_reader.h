// A text file as UTF-8, through a window that moves along it.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "reader/input/import/byte_reader.h"

namespace vramshim::text {

// A byte-order mark is dropped, and UTF-16 is converted. Errors are ready for the user.
class TextReader {
 public:
  // The most that the window holds, and so the limit for one row or record.
  static constexpr size_t kMaxWindowBytes = size_t{64} << 20;

  explicit TextReader(ByteReader& bytes);
  ~TextReader();

  std::string_view window() const { return {buffer_.data() + begin_, end_ - begin_}; }
  void Consume(size_t count) { begin_ += count; }
  // Adds to the window, which may move. False at the end of the file.
  absl::StatusOr<bool> Extend();

  const std::string& path() const { return bytes_.path(); }
  uint64_t file_bytes() const { return bytes_.file_bytes(); }

  class Utf16;

 private:
  ByteReader& bytes_;
  std::unique_ptr<Utf16> utf16_;
  std::string buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
  bool started_ = false;
};

// All of a file that fits the window.
absl::StatusOr<std::string> ReadSmallFile(const std::string& path);

// Decodes the head by which a file is recognised.
std::string DecodeHead(std::string_view head);

// Text from a file, short enough for a message.
std::string Quoted(std::string_view text);

}  // namespace vramshim::text
