// Reads the kernel's text files, without the heap.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

namespace vramshim::probe {

// A file that cannot be read has no lines.
class Lines {
 public:
  explicit Lines(const char* path, char separator = '\n');
  Lines(const Lines&) = delete;
  Lines& operator=(const Lines&) = delete;
  ~Lines();

  // `line` is followed by a null byte, and lasts until the next call. Overlong ones are skipped.
  bool Next(std::string_view& line);

 private:
  static constexpr size_t kCapacity = 8192;

  int descriptor_;
  char separator_;
  size_t begin_ = 0;
  size_t end_ = 0;
  char buffer_[kCapacity + 1];
};

// Removes and returns what comes before the first `separator`, or everything.
constexpr std::string_view TakeUntil(std::string_view& text, char separator) {
  const size_t at = text.find(separator);
  const std::string_view piece(text.data(), at == std::string_view::npos ? text.size() : at);
  text.remove_prefix(at == std::string_view::npos ? text.size() : at + 1);
  return piece;
}

// Empty where it could not be measured.
using Figure = std::optional<uint64_t>;

// The number that `text` starts with, after any blanks.
Figure LeadingNumber(std::string_view text);

struct Wanted {
  std::string_view name;
  Figure* figure;
};

// Reads lines such as "name 5" and "Name: 5 kB". The second kind gives bytes.
void ReadFigures(const char* path, std::initializer_list<Wanted> wanted);

inline Figure Sum(Figure a, Figure b) { return a && b ? Figure(*a + *b) : std::nullopt; }

}  // namespace vramshim::probe
