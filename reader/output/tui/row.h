// Styled text for one row of the terminal, and what that terminal can show.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "reader/output/style/palette.h"
#include "reader/output/text/writer.h"

namespace vramshim::tui {

struct Look {
  bool unicode = true;
  bool colour = true;
  bool palette = true;  // It has enough colours to tell bands apart. Otherwise letters do.
  bool light = false;   // Its background.

  std::string_view Glyph(std::string_view fancy, std::string_view ascii) const {
    return unicode ? fancy : ascii;
  }
};

struct Run {
  Run() = default;
  // Takes users' text as it is.
  Run(std::string_view any, Style with = Style::kPlain);

  std::string text;  // Printable.
  Style style = Style::kPlain;
  std::optional<palette::Colour> fore, back;
  bool reversed = false;
};
using Row = std::vector<Run>;
using Rows = std::vector<Row>;

size_t WidthOf(const Row& row);
Row CutTo(Row row, size_t width);
// Appends to the last run if that looks the same.
void Append(Row& row, Run run);
void Append(Rows& rows, const Rows& more);
// Shortened in the middle, or padded, to exactly that.
Run Sized(Run run, size_t width, bool to_right = false);
// What a text report writes, which is at most TextWriter::kWidth wide but for long paths.
Rows Capture(absl::FunctionRef<void(TextWriter&)> write);

// How a kind of memory shows.
struct Paint {
  palette::Colour colour;
  char letter = '#';
};
Paint PaintOf(const Band& band);
Run Solid(const Paint& paint, const Look& look);   // One cell of it.
Run Swatch(const Paint& paint, const Look& look);  // For a key.

// A view's part of the screen.
struct Panes {
  Rows main;
  Rows side;  // If there are any, they take the columns from `side_from` on.
  size_t side_from = 0;
};
struct Extent {
  size_t width = 80;
  size_t height = 24;

  friend bool operator==(const Extent&, const Extent&) = default;
};

}  // namespace vramshim::tui
