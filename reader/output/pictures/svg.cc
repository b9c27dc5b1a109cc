// The part of drawing.h that writes SVG.
#include <cmath>
#include <ostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "reader/output/pictures/drawing.h"
#include "reader/output/style/unicode.h"

namespace vramshim::pictures {
namespace {

// The last two are valid UTF-8, but not XML.
std::string EscapeXml(std::string_view printable) {
  return absl::StrReplaceAll(printable, {{"&", "&amp;"},
                                         {"<", "&lt;"},
                                         {">", "&gt;"},
                                         {"\xef\xbf\xbe", kReplacementCharacter},
                                         {"\xef\xbf\xbf", kReplacementCharacter}});
}

double Rounded(double value) { return std::round(value * 100) / 100; }

std::string PathData(const std::vector<Point>& points) {
  std::string data;
  for (size_t i = 0; i < points.size(); ++i) {
    const double x = Rounded(points[i].x);
    const double y = Rounded(points[i].y);
    if (i != 0 && points[i].y == points[i - 1].y) {
      absl::StrAppend(&data, "H", x);
    } else if (i != 0 && points[i].x == points[i - 1].x) {
      absl::StrAppend(&data, "V", y);
    } else {
      absl::StrAppend(&data, i == 0 ? "M" : "L", x, " ", y);
    }
  }
  return data;
}

std::string SvgElement(const Area& area) {
  return absl::StrFormat(R"(<path fill="#%06x" d="%sZ"/>)", area.colour, PathData(area.outline));
}

std::string SvgElement(const Stroke& stroke) {
  return absl::StrFormat(
      R"(<path fill="none" stroke="#%06x" stroke-width="%g"%s d="%s"/>)", stroke.colour,
      stroke.width,
      stroke.dash == 0 ? "" : absl::StrFormat(R"( stroke-dasharray="%g")", stroke.dash),
      PathData(stroke.points));
}

std::string SvgElement(const Lettering& text) {
  constexpr std::string_view kAnchors[] = {"", R"( text-anchor="middle")", R"( text-anchor="end")"};
  return absl::StrFormat(R"(<text x="%g" y="%g" font-size="%g" fill="#%06x"%s%s>%s</text>)",
                         Rounded(text.at.x), Rounded(text.at.y), text.size, text.colour,
                         kAnchors[static_cast<size_t>(text.anchor)],
                         text.weight == 0 ? ""
                                          : absl::StrFormat(R"( stroke="#%06x" stroke-width="%g")",
                                                            text.colour, Rounded(text.weight)),
                         EscapeXml(text.text));
}

}  // namespace

void WriteSvg(const Drawing& drawing, std::string_view title, std::ostream& out) {
  const double height = std::ceil(drawing.height());
  out << absl::StrFormat(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="%g" height="%g" viewBox="0 0 %g %g" )"
      R"(role="img" font-family="DejaVu Sans, Verdana, sans-serif" xml:space="preserve">)"
      "\n<title>%s</title>\n"
      R"(<rect width="100%%" height="100%%" fill="#%06x"/>)"
      "\n",
      Drawing::kWidth, height, Drawing::kWidth, height, EscapeXml(Printable(title)),
      drawing.Resolve(palette::kBackground));
  for (const Shape& shape : drawing.shapes()) {
    out << std::visit([](const auto& each) { return SvgElement(each); }, shape) << '\n';
  }
  out << "</svg>\n";
}

}  // namespace vramshim::pictures
