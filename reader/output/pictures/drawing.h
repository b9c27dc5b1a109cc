// A picture as shapes, from which svg.cc and png.cc make the same image.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "reader/output/style/palette.h"

namespace vramshim::pictures {

// In CSS pixels from the top left.
struct Point {
  double x = 0, y = 0;
};
struct Box {
  double x = 0, y = 0, width = 0, height = 0;

  double right() const { return x + width; }
  double bottom() const { return y + height; }
};

struct Area {
  std::vector<Point> outline;
  uint32_t colour = 0;
};
struct Stroke {
  std::vector<Point> points;
  uint32_t colour = 0;
  double width = 1;
  double dash = 0;  // The length of dashes and of gaps. Zero for a solid line.
};
enum class Anchor : uint8_t { kStart, kMiddle, kEnd };
struct Lettering {
  Point at;          // On the baseline.
  std::string text;  // Printable.
  uint32_t colour = 0;
  double size = 12;
  Anchor anchor = Anchor::kStart;
  double weight = 0;  // The width of an outline, which stands in for a bold face.
};
using Shape = std::variant<Area, Stroke, Lettering>;

struct Font {
  double size = 12;
  palette::Colour colour = palette::kText;
  bool bold = false;
};
inline constexpr Font kBodyFont;
inline constexpr Font kSmallFont = {11, palette::kFaintText};

// Text is given as it is, and made printable here.
class Drawing {
 public:
  static constexpr double kWidth = 1000;
  static constexpr double kMargin = 28;

  explicit Drawing(bool dark) : dark_(dark) {}

  void Fill(const Box& box, palette::Colour colour);
  void Fill(std::vector<Point> outline, palette::Colour colour);
  void Line(std::vector<Point> points, palette::Colour colour, double width = 1, double dash = 0);
  void Outline(const Box& box, palette::Colour colour, double width = 1, double dash = 0);
  // Returns its width. If that would exceed `room`, it loses its middle.
  double Write(Point at, std::string_view text, const Font& font, Anchor anchor = Anchor::kStart,
               double room = kWidth);

  // These add to the bottom, across the page.
  void Paragraph(std::string_view text, const Font& font);
  void Legend(const std::vector<std::pair<palette::Colour, std::string>>& entries);
  // Returns where the added room begins.
  double Grow(double by) { return std::exchange(height_, height_ + by); }

  // Black or white, whichever can be read on that.
  palette::Colour InkOn(palette::Colour ground) const;
  uint32_t Resolve(palette::Colour colour) const { return dark_ ? colour.dark : colour.light; }
  double height() const { return height_; }
  const std::vector<Shape>& shapes() const { return shapes_; }

 private:
  bool dark_;
  double height_ = kMargin / 2;
  std::vector<Shape> shapes_;
};

// In the built-in font. Where an SVG's viewer lacks that, the others that it names are no wider.
double TextWidth(std::string_view text, double size);

void WriteSvg(const Drawing& drawing, std::string_view title, std::ostream& out);
// With two pixels to each of the drawing's.
absl::Status WritePng(const Drawing& drawing, std::ostream& out);

}  // namespace vramshim::pictures
