// Only finds where records begin and end. Parsing them is left to JsonFields.
#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "reader/input/text/json.h"

namespace vramshim::text {
namespace {

// The length of the object in front, supposing that no string in it holds a brace. That takes a
// few calls of memchr, and the parser notices if it is wrong. Zero for no guess.
size_t GuessLength(std::string_view text) {
  constexpr size_t kLongestGuess = size_t{16} << 10;
  text = text.substr(0, kLongestGuess);
  int depth = 0;
  for (size_t from = 0, close = 0; (close = text.find('}', from)) != text.npos; from = close + 1) {
    const std::string_view before = text.substr(0, close);
    for (; (from = before.find('{', from)) != before.npos; ++from) ++depth;
    if (depth > JsonRecords::kMaxDepth) break;
    if (--depth == 0) return close + 1;
  }
  return 0;
}

struct Scan {
  enum class Stop : uint8_t { kClosed, kList, kBroken, kTooDeep, kOutOfText } stop;
  size_t length;
};

// Walks the object in front. In JSON Lines, a line that opens another object ends this one.
Scan ScanObject(std::string_view text, std::span<const std::string_view> list_keys, bool lines) {
  using enum Scan::Stop;
  std::string_view last_string;
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      const size_t begin = ++at;
      for (; at < text.size() && text[at] != '"'; at += text[at] == '\\' ? 2 : 1) {
        if (text[at] == '\n' || text[at] == '\r') return {kBroken, at};
      }
      last_string = text.substr(begin, at - begin);
    } else if (c == '[' && depth == 1 && std::ranges::count(list_keys, last_string) != 0) {
      return {kList, at};
    } else if (c == '{' && lines && at > 0 && (text[at - 1] == '\n' || text[at - 1] == '\r')) {
      return {kBroken, at - 1};
    } else if (c == '{' || c == '[') {
      if (++depth > JsonRecords::kMaxDepth) return {kTooDeep, at};
    } else if ((c == '}' || c == ']') && --depth == 0) {
      return {kClosed, at + 1};
    }
  }
  return {kOutOfText, text.size()};
}

bool OpensJson(std::string_view text) {
  if (!text.starts_with('[')) return text.starts_with('{');
  text = absl::StripLeadingAsciiWhitespace(text.substr(1));
  return text.empty() || text.starts_with('{') || text.starts_with(']');
}

}  // namespace

absl::StatusOr<bool> JsonRecords::Next(JsonFields& record) {
  while (true) {
    ABSL_ASSIGN_OR_RETURN(const std::optional<char> next, SkipSeparators());
    if (!next) {
      cut_short_ |= in_list_;
      return false;
    }
    if (in_list_ ? next == ']' : next == '[' && OpensJson(text_.window())) {
      if (!envelope_.empty()) return false;
      in_list_ = !in_list_;
      text_.Consume(1);
      continue;
    }
    if (next != '{' && (count_ == 0 || next == '`') &&
        !in_list_) {  // A title, or Markdown's fence.
      ABSL_RETURN_IF_ERROR(SkipLine());
      continue;
    }
    Found found = Found::kBroken;
    if (next == '{') {
      ABSL_ASSIGN_OR_RETURN(found, TakeObject(record));
    }
    if (found == Found::kList) continue;
    if (found == Found::kEnd) return false;
    if (found == Found::kRecord) {
      ++count_;
      after_skip_ = false;
      return true;
    }
    if (!std::exchange(after_skip_, true)) ++count_;
    if (in_list_) {
      return Error(absl::StrCat(record.error(), ". Mend that, or copy the file again."));
    }
    if (skipped_++ == 0) first_skipped_ = count_;
    ABSL_RETURN_IF_ERROR(SkipLine());
  }
}

absl::StatusOr<std::optional<char>> JsonRecords::SkipSeparators() {
  while (true) {
    const std::string_view window = text_.window();
    // A file that was being written when its machine went down may end in zeros.
    const auto* const next = std::ranges::find_if(
        window, [](char c) { return c != ',' && c != '\0' && !absl::ascii_isspace(c); });
    text_.Consume(next - window.begin());
    if (next != window.end()) return *next;
    ABSL_ASSIGN_OR_RETURN(const bool more, text_.Extend());
    if (!more) return std::nullopt;
  }
}

absl::StatusOr<JsonRecords::Found> JsonRecords::TakeObject(JsonFields& record) {
  const bool may_be_outer = count_ == 0 && !in_list_;
  if (const size_t length = may_be_outer ? 0 : GuessLength(text_.window());
      length != 0 && record.Parse(text_.window().substr(0, length))) {
    text_.Consume(length);
    return Found::kRecord;
  }
  while (true) {
    const std::string_view window = text_.window();
    const auto [stop, length] = ScanObject(
        window, std::span(list_keys_).first(may_be_outer ? list_keys_.size() : 0), !in_list_);
    if (stop == Scan::Stop::kOutOfText) {
      ABSL_ASSIGN_OR_RETURN(const bool more, text_.Extend());
      if (more) continue;
      cut_short_ = true;
      return Found::kEnd;
    }
    if (stop == Scan::Stop::kTooDeep) {
      ++count_;
      return Error(absl::StrCat("JSON that nests deeper than the limit of ", kMaxDepth, "."));
    }
    if (stop == Scan::Stop::kList) {
      envelope_ = absl::StrCat(window.substr(0, length), "null}");
      in_list_ = true;
      text_.Consume(length + 1);
      return Found::kList;
    }
    text_.Consume(length);
    return record.Parse(window.substr(0, length)) ? Found::kRecord : Found::kBroken;
  }
}

absl::Status JsonRecords::SkipLine() {
  while (true) {
    const size_t end = text_.window().find_first_of("\r\n");
    text_.Consume(std::min(end, text_.window().size()));
    if (end != std::string_view::npos) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(const bool more, text_.Extend());
    if (!more) return absl::OkStatus();
  }
}

std::string JsonRecords::DescribeSkipped() const {
  if (skipped_ == 0) return "";
  if (skipped_ == 1)
    return absl::StrCat("record ", first_skipped_, " is not JSON, and is left out");
  return absl::StrCat(skipped_, " lines are not JSON and are left out, first at record ",
                      first_skipped_);
}

absl::Status JsonRecords::Error(std::string_view what) const {
  return absl::InvalidArgumentError(
      absl::StrCat(text_.path(), " has, in record ", count_, ", ", what));
}

bool HasJsonKeys(std::string_view head, std::initializer_list<std::string_view> keys) {
  constexpr int kMaxTitleLines = 3;
  for (int line = 0; !OpensJson(head = absl::StripLeadingAsciiWhitespace(head)); ++line) {
    if (line == kMaxTitleLines) return false;
    head.remove_prefix(std::min(head.find_first_of("\r\n"), head.size()));
  }
  return std::ranges::all_of(keys, [&](std::string_view key) {
    const std::string quoted = absl::StrCat("\"", key, "\"");
    return absl::StrContains(head, quoted + ":") || absl::StrContains(head, quoted + " :");
  });
}

}  // namespace vramshim::text
