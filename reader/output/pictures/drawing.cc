#include "reader/output/pictures/drawing.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "reader/output/style/unicode.h"

namespace vramshim::pictures {

void Drawing::Fill(const Box& box, palette::Colour colour) {
  Fill({{box.x, box.y}, {box.right(), box.y}, {box.right(), box.bottom()}, {box.x, box.bottom()}},
       colour);
}

void Drawing::Fill(std::vector<Point> outline, palette::Colour colour) {
  shapes_.emplace_back(Area{std::move(outline), Resolve(colour)});
}

void Drawing::Line(std::vector<Point> points, palette::Colour colour, double width, double dash) {
  shapes_.emplace_back(Stroke{std::move(points), Resolve(colour), width, dash});
}

void Drawing::Outline(const Box& box, palette::Colour colour, double width, double dash) {
  Line({{box.x - (width / 2), box.y},
        {box.right(), box.y},
        {box.right(), box.bottom()},
        {box.x, box.bottom()},
        {box.x, box.y}},
       colour, width, dash);
}

double Drawing::Write(Point at, std::string_view text, const Font& font, Anchor anchor,
                      double room) {
  constexpr size_t kMostColumns = 400;
  const std::string whole = ShortenMiddle(Printable(text), kMostColumns);
  std::string shown = whole;
  for (size_t columns = Width(whole); columns > 0 && TextWidth(shown, font.size) > room;) {
    shown = ShortenMiddle(whole, --columns);
  }
  const double width = TextWidth(shown, font.size);
  if (shown.empty()) return 0;
  shapes_.emplace_back(Lettering{at, std::move(shown), Resolve(font.colour), font.size, anchor,
                                 font.bold ? font.size / 26 : 0});
  return width;
}

void Drawing::Paragraph(std::string_view text, const Font& font) {
  constexpr double kRoom = kWidth - (2 * kMargin);
  constexpr size_t kMostLines = 8;
  std::vector<std::string> lines;
  for (const std::string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    if (lines.empty() || (lines.size() < kMostLines &&
                          TextWidth(absl::StrCat(lines.back(), " ", word), font.size) > kRoom)) {
      lines.emplace_back(word);
    } else {
      absl::StrAppend(&lines.back(), " ", word);
    }
  }
  for (const std::string& line : lines) {
    Write({kMargin, Grow(font.size * 1.5) + (font.size * 1.1)}, line, font, Anchor::kStart, kRoom);
  }
}

void Drawing::Legend(const std::vector<std::pair<palette::Colour, std::string>>& entries) {
  double x = kWidth;
  double y = 0;
  for (const auto& [colour, text] : entries) {
    if (x + 16 + TextWidth(text, kBodyFont.size) > kWidth - kMargin) {
      x = kMargin;
      y = Grow(20);
    }
    Fill(Box{x, y + 4, 11, 11}, colour);
    x += 36 + Write({x + 16, y + 14}, text, kBodyFont);
  }
}

palette::Colour Drawing::InkOn(palette::Colour ground) const {
  const uint32_t rgb = Resolve(ground);
  const uint32_t brightness = ((rgb >> 16) * 3) + ((rgb >> 8 & 255) * 6) + (rgb & 255);
  return brightness > 1300 ? palette::Colour{0x111111, 0x111111}
                           : palette::Colour{0xFFFFFF, 0xFFFFFF};
}

}  // namespace vramshim::pictures
