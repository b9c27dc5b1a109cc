// A file's bytes from start to end, unpacked if it is gzip or zstd.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"

namespace vramshim {

// Errors name the file and are ready for the user.
class ByteReader {
 public:
  // Beyond its first kFreeBytes, a file may unpack to kMaxExpansion times its packed size.
  static constexpr uint64_t kFreeBytes = uint64_t{64} << 20;
  static constexpr uint64_t kMaxExpansion = 1000;
  static constexpr uint64_t kMaxBytes = uint64_t{64} << 30;

  // The callback, if any, is given Progress() as reading goes on.
  static absl::StatusOr<std::unique_ptr<ByteReader>> Open(
      const std::string& path, std::function<void(double)> on_progress = {});
  ByteReader(const ByteReader&) = delete;
  ByteReader& operator=(const ByteReader&) = delete;
  ~ByteReader();

  // Fills the buffer, unless the bytes end first. Returns how many it gave.
  absl::StatusOr<size_t> Read(std::span<char> buffer);

  double Progress() const;  // From 0 to 1.
  const std::string& path() const { return path_; }
  uint64_t file_bytes() const { return file_bytes_; }
  bool is_packed() const { return unpacker_ != nullptr; }
  // Packed data ended early. What came before was given, as from a plain file that was cut.
  bool cut_short() const { return cut_short_; }

  class Unpacker;

 private:
  ByteReader(std::string path, int file, uint64_t file_bytes);
  absl::StatusOr<size_t> ReadFile(std::span<char> buffer);
  absl::StatusOr<size_t> Unpack(std::span<char> buffer);

  std::string path_;
  int file_;
  uint64_t file_bytes_;
  uint64_t taken_ = 0;
  uint64_t given_ = 0;
  bool cut_short_ = false;
  std::function<void(double)> on_progress_;
  std::unique_ptr<Unpacker> unpacker_;  // Null for a plain file.
  std::string packed_buffer_;
  std::span<const char> packed_;  // The part of it that is still to unpack.
};

// The first kHeadBytes of a file's unpacked content, by which its format is recognised.
inline constexpr size_t kHeadBytes = size_t{64} << 10;
absl::StatusOr<std::string> ReadHead(const std::string& path);

}  // namespace vramshim
