#include "reader/output/text/writer.h"

#include <algorithm>
#include <cmath>
#include <ostream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "reader/output/style/unicode.h"

namespace vramshim {
namespace {

constexpr std::string_view kStyleCodes[] = {"0", "1", "2", "1;31", "33", "32", "36"};

bool IsUnit(std::string_view word) {
  const std::string_view bare = word.substr(0, word.find_first_of(",.;:)"));
  return bare == "B" || bare == "s" || bare == "ms" || (bare.size() == 3 && bare.ends_with("iB"));
}

// A path that is wider than a line stays whole, so that it can still be copied.
std::vector<std::string> Wrap(std::string_view text, size_t width) {
  std::vector<std::string> words;
  for (const std::string_view word : absl::StrSplit(text, ' ')) {
    if (!words.empty() && IsUnit(word)) {
      absl::StrAppend(&words.back(), " ", word);
    } else {
      words.emplace_back(word);
    }
  }
  std::vector<std::string> lines;
  for (std::string& word : words) {
    if (!lines.empty() && Width(lines.back()) + 1 + Width(word) <= width) {
      absl::StrAppend(&lines.back(), " ", word);
    } else {
      while (Width(word) > width && word.find('/') == std::string::npos) {
        word.erase(0, lines.emplace_back(FirstColumns(word, width)).size());
      }
      lines.push_back(std::move(word));
    }
  }
  return lines;
}

void KeepFirstLines(size_t count, size_t width, std::vector<std::string>& lines) {
  constexpr std::string_view kCut = " ...";
  if (lines.size() <= count) return;
  lines.resize(count);
  for (size_t i = count; i-- != 0;) {
    const size_t end = (lines[i] + " ").rfind(". ");
    if (end == std::string::npos) continue;
    lines.resize(i + 1);
    lines.back().resize(end + 1);
    if (Width(lines.back()) + kCut.size() <= width) lines.back() += kCut;
    return;
  }
  lines.back() = ShortenEnd(absl::StrCat(lines.back(), kCut), width);
}

Span Margin(std::string_view label, size_t width) {
  std::string text = Printable(label);
  const size_t used = Width(text);
  text.append(std::max(width, used + (used == 0 ? 0 : 1)) - used, ' ');
  return {text, label.empty() ? Style::kPlain : Style::kBold};
}

}  // namespace

void TextWriter::Write(const std::vector<Span>& printable) {
  std::string line;
  for (const Span& span : printable) {
    if (colour_ && span.style != Style::kPlain && !span.text.empty()) {
      absl::StrAppend(&line, "\x1b[", kStyleCodes[static_cast<size_t>(span.style)], "m", span.text,
                      "\x1b[0m");
    } else {
      line += span.text;
    }
  }
  if (std::exchange(gap_is_due_, false)) out_ << '\n';
  out_ << absl::StripTrailingAsciiWhitespace(line) << '\n';
  started_ = true;
}

void TextWriter::Line(const std::vector<Span>& spans) {
  std::vector<Span> printable;
  size_t room = kWidth;
  for (const Span& span : spans) {
    printable.push_back({ShortenEnd(Printable(span.text), room), span.style});
    room -= Width(printable.back().text);
  }
  Write(printable);
}

void TextWriter::Heading(std::string_view text) {
  Gap();
  Paragraph(text, Style::kBold);
}

void TextWriter::Paragraph(std::string_view text, Style style, size_t indent) {
  Labelled("", text, style, indent);
}

void TextWriter::Labelled(std::string_view label, std::string_view text, Style style,
                          size_t margin) {
  const size_t used = std::min(Width(Margin(label, margin).text), kWidth / 2);
  std::vector<std::string> lines = Wrap(Printable(text), kWidth - used);
  KeepFirstLines(most_lines_, kWidth - used, lines);
  for (std::string& line : lines) {
    Write({Margin(std::exchange(label, ""), margin), {std::move(line), style}});
  }
}

void TextWriter::Command(std::string_view label, const std::vector<std::string>& words) {
  constexpr std::string_view kContinued = " \\";
  std::string line;
  for (size_t i = 0; i < words.size(); ++i) {
    std::string quoted = Printable(ShellQuote(words[i]));
    // An option stays with its value.
    if (words[i].starts_with("--") && i + 1 < words.size() && !words[i + 1].starts_with('-')) {
      absl::StrAppend(&quoted, " ", Printable(ShellQuote(words[++i])));
    }
    if (line.empty()) {
      line = quoted;
    } else if (kLabelWidth + Width(line) + 1 + Width(quoted) + kContinued.size() <= kWidth) {
      absl::StrAppend(&line, " ", quoted);
    } else {
      Write({Margin(std::exchange(label, ""), kLabelWidth),
             {absl::StrCat(line, kContinued), Style::kCyan}});
      line = absl::StrCat("  ", quoted);
    }
  }
  Write({Margin(label, kLabelWidth), {line, Style::kCyan}});
}

size_t LinesOfParagraph(std::string_view text) {
  return Wrap(Printable(text), TextWriter::kWidth - TextWriter::kLabelWidth).size();
}

std::string Bar(uint64_t part, uint64_t whole, size_t width) {
  if (whole == 0) return "";
  const double share = std::min(1.0, static_cast<double>(part) / static_cast<double>(whole));
  std::string marks(std::lround(share * static_cast<double>(width)), '#');
  return marks;
}

std::string Percent(uint64_t part, uint64_t whole) {
  if (whole == 0) return "-";
  const double percent = 100 * static_cast<double>(part) / static_cast<double>(whole);
  if (part != 0 && percent < 1) return "<1%";
  if (part < whole && percent > 99) return ">99%";
  return absl::StrFormat("%.0f%%", percent);
}

}  // namespace vramshim
