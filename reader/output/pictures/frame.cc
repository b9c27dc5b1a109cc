// The parts of pictures.h that every picture has.
#include "reader/output/pictures/pictures.h"

namespace vramshim::pictures {

void DrawHeading(std::string_view title, std::string_view subtitle, Drawing& drawing) {
  drawing.Grow(8);
  drawing.Paragraph(title, {18, palette::kText, true});
  drawing.Paragraph(subtitle, {12, palette::kFaintText});
}

void DrawNotes(std::string_view guide, const Coverage& coverage, Drawing& drawing) {
  constexpr Font kCaveatFont = {11, palette::kWarning};
  drawing.Grow(10);
  drawing.Paragraph(guide, kSmallFont);
  if (coverage.exact == false) drawing.Paragraph("The figures may not be exact.", kCaveatFont);
  for (const Caveat& caveat : coverage.caveats) drawing.Paragraph(caveat.text, kCaveatFont);
  drawing.Grow(Drawing::kMargin * 0.7);
}

}  // namespace vramshim::pictures
