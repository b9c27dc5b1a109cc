#include "recorder/witness_file.h"

#include <algorithm>
#include <charconv>

#include "recorder/witness.h"

namespace vramshim::recorder {

std::optional<uint64_t> FindNumber(std::string_view lines, std::string_view key) {
  while (!lines.empty()) {
    const size_t size = std::min(lines.find('\n'), lines.size());
    uint64_t number = 0;
    if (size > key.size() && lines.starts_with(key) && lines[key.size()] == '=' &&
        std::from_chars(lines.data() + key.size() + 1, lines.data() + size, number).ec ==
            std::errc()) {
      return number;
    }
    lines.remove_prefix(std::min(size + 1, lines.size()));
  }
  return std::nullopt;
}

WitnessFile::WitnessFile(const Path& path)
    : size_(File(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK).ReadSome(text_, sizeof(text_), 0)) {
  if (!std::string_view(text_, size_).starts_with(witness::kFirstLine)) size_ = 0;
}

}  // namespace vramshim::recorder
