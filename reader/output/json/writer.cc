#include "reader/output/json/writer.h"

#include <array>
#include <charconv>
#include <cmath>
#include <ostream>
#include <utility>

#include "absl/strings/str_format.h"
#include "reader/output/style/unicode.h"

namespace vramshim {

JsonWriter& JsonWriter::Key(std::string_view key) {
  BeginValue();
  Quote(key);
  pending_ += ": ";
  after_key_ = true;
  return *this;
}

void JsonWriter::OneLine(Body body) {
  const std::optional<int> outer = std::exchange(one_line_depth_, one_line_depth_.value_or(depth_));
  body();
  one_line_depth_ = outer;
}

void JsonWriter::Value(std::string_view text) {
  BeginValue();
  Quote(text);
  EndValue();
}

void JsonWriter::Value(double number) {
  if (!std::isfinite(number)) return Null();
  std::array<char, 32> digits{};
  Scalar({digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr});
}

void JsonWriter::Nest(char open, Body body, char close) {
  BeginValue();
  pending_ += open;
  is_first_ = true;
  ++depth_;
  body();
  --depth_;
  if (!is_first_ && !one_line_depth_) BreakLine();
  pending_ += close;
  EndValue();
}

void JsonWriter::Scalar(std::string_view text) {
  BeginValue();
  pending_ += text;
  EndValue();
}

void JsonWriter::Quote(std::string_view text) {
  pending_ += '"';
  while (!text.empty()) {
    const Character next = TakeCharacter(text);
    if (!next.valid) {
      pending_ += kReplacementCharacter;
    } else if (next.code == '\n') {
      pending_ += "\\n";
    } else if (IsControl(next.code)) {
      absl::StrAppendFormat(&pending_, "\\u%04x", next.code);
    } else {
      if (next.code == '"' || next.code == '\\') pending_ += '\\';
      pending_ += next.bytes;
    }
  }
  pending_ += '"';
}

void JsonWriter::BeginValue() {
  if (std::exchange(after_key_, false) || depth_ == 0) return;
  if (!is_first_) pending_ += ',';
  if (!one_line_depth_ || depth_ <= *one_line_depth_) {
    BreakLine();
  } else if (!is_first_) {
    pending_ += ' ';
  }
}

void JsonWriter::EndValue() {
  constexpr size_t kBatch = 1 << 16;
  is_first_ = false;
  if (depth_ == 0) pending_ += '\n';
  if (depth_ != 0 && pending_.size() < kBatch) return;
  out_ << pending_;
  pending_.clear();
}

void JsonWriter::BreakLine() {
  pending_ += '\n';
  pending_.append(2 * static_cast<size_t>(depth_), ' ');
}

}  // namespace vramshim
