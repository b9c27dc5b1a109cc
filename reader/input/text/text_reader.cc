#include "reader/input/text/text_reader.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace vramshim::text {

// Not iconv, which loads UTF-16 from a module that a container's image may leave out.
class TextReader::Utf16 {
 public:
  // Null unless the bytes begin with its byte-order mark, or with two ASCII characters in it.
  static std::unique_ptr<Utf16> For(std::string_view bytes) {
    const auto zeros_at = [&](size_t i) {
      return bytes.size() >= 4 && bytes[i] == 0 && bytes[i + 2] == 0 && bytes[1 - i] != 0;
    };
    const bool little = bytes.starts_with("\xff\xfe") || zeros_at(1);
    if (!little && !bytes.starts_with("\xfe\xff") && !zeros_at(0)) return nullptr;
    return std::make_unique<Utf16>(little);
  }

  explicit Utf16(bool little_endian) : high_byte_(little_endian ? 1 : 0) {}

  // Half a character waits for the next call, and a lone surrogate is dropped.
  std::string Convert(std::string_view bytes) {
    pending_ += bytes;
    std::string text;
    size_t at = 0;
    for (; at + 1 < pending_.size(); at += 2) {
      const uint32_t unit = (static_cast<uint8_t>(pending_[at + high_byte_]) << 8) |
                            static_cast<uint8_t>(pending_[at + 1 - high_byte_]);
      const uint32_t lead = std::exchange(lead_, unit >> 10 == 0xd800 >> 10 ? unit : 0);
      if (unit >> 11 != 0xd800 >> 11) {
        AppendUtf8(unit, text);
      } else if (lead != 0 && lead_ == 0) {
        AppendUtf8(0x10000 + ((lead & 0x3ff) << 10) + (unit & 0x3ff), text);
      }
    }
    pending_.erase(0, at);
    return text;
  }

 private:
  static void AppendUtf8(uint32_t code, std::string& text) {
    uint8_t bytes[4];
    text.append(bytes, bytes + utf8proc_encode_char(static_cast<int32_t>(code), bytes));
  }

  size_t high_byte_;
  uint32_t lead_ = 0;  // The first of two surrogates.
  std::string pending_;
};

namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr size_t kStepBytes = size_t{128} << 10;  // Small enough to stay in the cache.

}  // namespace

TextReader::TextReader(ByteReader& bytes) : bytes_(bytes) {}
TextReader::~TextReader() = default;

absl::StatusOr<bool> TextReader::Extend() {
  const size_t kept = end_ - begin_;
  if (kept >= kMaxWindowBytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat(path(), " has a row or record that is longer than the limit of ",
                     kMaxWindowBytes >> 20, " MiB. Look for a quote or brace that is not closed."));
  }
  std::memmove(buffer_.data(), buffer_.data() + begin_, kept);
  // The window doubles, since its reader starts a long record anew each time.
  const size_t wanted = std::min(std::max(kStepBytes, kept), kMaxWindowBytes - kept);
  buffer_.resize(std::max(buffer_.size(), kept + wanted));
  ABSL_ASSIGN_OR_RETURN(const size_t got, bytes_.Read({buffer_.data() + kept, wanted}));
  const std::string_view added(buffer_.data() + kept, got);
  const bool is_start = !std::exchange(started_, true);
  if (is_start) utf16_ = Utf16::For(added);
  begin_ = 0;
  end_ = kept + got;
  if (utf16_) {
    buffer_.replace(kept, std::string::npos, utf16_->Convert(added));
    end_ = buffer_.size();
  }
  if (is_start && window().starts_with(kByteOrderMark)) Consume(kByteOrderMark.size());
  return got != 0;
}

absl::StatusOr<std::string> ReadSmallFile(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const auto bytes, ByteReader::Open(path));
  TextReader file(*bytes);
  for (bool more = true; more;) {
    ABSL_ASSIGN_OR_RETURN(more, file.Extend());
  }
  return std::string(file.window());
}

std::string DecodeHead(std::string_view head) {
  const auto utf16 = TextReader::Utf16::For(head);
  const std::string text = utf16 ? utf16->Convert(head) : std::string(head);
  return std::string(absl::StripPrefix(text, kByteOrderMark));
}

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 60;
  return absl::StrCat("\"", text.substr(0, kLongest), text.size() > kLongest ? "...\"" : "\"");
}

}  // namespace vramshim::text
