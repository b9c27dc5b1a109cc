// Lines for a terminal. Everything written here is made printable first, so callers pass users'
// text as it is.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

namespace vramshim {

enum class Style : uint8_t { kPlain, kBold, kDim, kRed, kYellow, kGreen, kCyan };

struct Span {
  std::string text;
  Style style = Style::kPlain;
};

class TextWriter {
 public:
  static constexpr size_t kWidth = 80;
  static constexpr size_t kLabelWidth = 8;

  TextWriter(std::ostream& out, bool colour) : out_(out), colour_(colour) {}

  // Cut at the width.
  void Line(const std::vector<Span>& spans);
  // A blank line before whatever comes next, unless that is the first.
  void Gap() { gap_is_due_ = started_; }
  // After a gap, in bold.
  void Heading(std::string_view text);
  // Wrapped between words.
  void Paragraph(std::string_view text, Style style = Style::kPlain, size_t indent = 0);
  // The same, in line with a table.
  void Indented(std::string_view text, Style style = Style::kPlain) { Paragraph(text, style, 2); }
  // A paragraph with a label in its margin. An empty label continues the one above.
  void Labelled(std::string_view label, std::string_view text, Style style = Style::kPlain,
                size_t margin = kLabelWidth);
  void LabelledIfAny(std::string_view label, std::string_view text, Style style = Style::kPlain,
                     size_t margin = kLabelWidth) {
    if (!text.empty()) Labelled(label, text, style, margin);
  }
  // A shell command, continued with backslashes so that it can be pasted.
  void Command(std::string_view label, const std::vector<std::string>& words);
  // From now on a paragraph takes at most this many lines, and loses its last sentences if it must.
  void LimitParagraphs(size_t lines) { most_lines_ = lines; }

 private:
  void Write(const std::vector<Span>& printable);

  std::ostream& out_;
  bool colour_;
  size_t most_lines_ = SIZE_MAX;
  bool started_ = false;
  bool gap_is_due_ = false;
};

// Of one with a label.
size_t LinesOfParagraph(std::string_view text);
// `part` of `whole` as up to `width` marks.
std::string Bar(uint64_t part, uint64_t whole, size_t width);
std::string Percent(uint64_t part, uint64_t whole);

}  // namespace vramshim
