#include "common/probe/lines.h"

#include <fcntl.h>
#include <unistd.h>

#include <charconv>
#include <cstring>
#include <utility>

namespace vramshim::probe {

Lines::Lines(const char* path, char separator)
    : descriptor_(open(path, O_RDONLY | O_CLOEXEC)), separator_(separator) {}

Lines::~Lines() {
  if (descriptor_ >= 0) close(descriptor_);
}

bool Lines::Next(std::string_view& line) {
  for (bool is_overlong = false; descriptor_ >= 0;) {
    char* const start = buffer_ + begin_;
    if (auto* const stop = static_cast<char*>(std::memchr(start, separator_, end_ - begin_))) {
      *stop = '\0';
      line = {start, stop};
      begin_ += line.size() + 1;
      if (!std::exchange(is_overlong, false)) return true;
      continue;
    }
    end_ -= std::exchange(begin_, 0);
    std::memmove(buffer_, start, end_);
    if (end_ == kCapacity) {
      is_overlong = true;
      end_ = 0;
    }
    const ssize_t count = read(descriptor_, buffer_ + end_, kCapacity - end_);
    if (count > 0) {
      end_ += count;
    } else if (count == 0 && end_ != 0) {
      buffer_[end_++] = separator_;
    } else {
      break;
    }
  }
  return false;
}

Figure LeadingNumber(std::string_view text) {
  while (text.starts_with(' ') || text.starts_with('\t')) text.remove_prefix(1);
  uint64_t value = 0;
  if (std::from_chars(text.begin(), text.end(), value).ec != std::errc()) return std::nullopt;
  return value;
}

void ReadFigures(const char* path, std::initializer_list<Wanted> wanted) {
  Lines lines(path);
  for (std::string_view line; lines.Next(line);) {
    const std::string_view name = TakeUntil(line, line.ends_with(" kB") ? ':' : ' ');
    for (const Wanted& each : wanted) {
      if (each.name != name) continue;
      *each.figure = LeadingNumber(line);
      if (*each.figure && line.ends_with(" kB")) **each.figure *= 1024;
    }
  }
}

}  // namespace vramshim::probe
