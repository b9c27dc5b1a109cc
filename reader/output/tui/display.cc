#include "reader/output/tui/display.h"

#include <algorithm>
#include <cstdlib>
#include <ftxui/dom/elements.hpp>
#include <ftxui/screen/screen.hpp>
#include <ftxui/screen/terminal.hpp>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "reader/output/style/charset.h"
#include "reader/output/style/unicode.h"

namespace vramshim::tui {
namespace {

std::string_view EnvironmentText(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string AsAscii(std::string_view text) {
  std::string ascii;
  while (!text.empty()) {
    const Character next = TakeCharacter(text);
    ascii += next.code < 0x80 ? std::string(next.bytes) : absl::StrFormat("\\u%04x", next.code);
  }
  return ascii;
}

ftxui::Color TerminalColour(palette::Colour colour, const Look& look) {
  const uint32_t rgb = look.light ? colour.light : colour.dark;
  return ftxui::Color::RGB(rgb >> 16, rgb >> 8 & 255, rgb & 255);
}

// Text takes the terminal's own colours, which suit its background whatever that is.
ftxui::Element ElementOf(const Run& run, const Look& look) {
  using ftxui::Color;
  ftxui::Element element = ftxui::text(run.text);
  if (run.style == Style::kBold || run.style == Style::kRed) element |= ftxui::bold;
  if (run.style == Style::kDim) element |= ftxui::dim;
  if (run.reversed) element |= ftxui::inverted;
  if (!look.colour) return element;
  constexpr std::pair<Style, Color::Palette16> kColours[] = {{Style::kRed, Color::Red},
                                                             {Style::kYellow, Color::Yellow},
                                                             {Style::kGreen, Color::Green},
                                                             {Style::kCyan, Color::Cyan}};
  for (const auto& [style, colour] : kColours) {
    if (run.style == style) element |= ftxui::color(colour);
  }
  if (run.fore) element |= ftxui::color(TerminalColour(*run.fore, look));
  if (run.back) element |= ftxui::bgcolor(TerminalColour(*run.back, look));
  return element;
}

// What does not fit is cut here, since FTXUI would squeeze every part instead.
ftxui::Element BoxOf(const Rows& rows, Extent extent, const Look& look) {
  ftxui::Elements lines;
  for (size_t y = 0; y < std::min(rows.size(), extent.height); ++y) {
    Row row = rows[y];
    for (Run& run : row) run.text = look.unicode ? run.text : AsAscii(run.text);
    ftxui::Elements runs = {ftxui::text("")};
    for (const Run& run : CutTo(std::move(row), extent.width)) runs.push_back(ElementOf(run, look));
    lines.push_back(ftxui::hbox(std::move(runs)));
  }
  return ftxui::vbox(std::move(lines)) |
         ftxui::size(ftxui::WIDTH, ftxui::EQUAL, static_cast<int>(extent.width)) |
         ftxui::size(ftxui::HEIGHT, ftxui::EQUAL, static_cast<int>(extent.height));
}

ftxui::Element DocumentOf(const Page& page, Extent extent, const Look& look) {
  const Panes& body = page.body;
  const size_t height = extent.height - page.header.size() - page.footer.size();
  const ftxui::Element middle =
      body.side.empty()
          ? BoxOf(body.main, {extent.width, height}, look)
          : ftxui::hbox({BoxOf(body.main, {body.side_from, height}, look),
                         ftxui::separatorCharacter(std::string(look.Glyph("│", "|"))) | ftxui::dim,
                         ftxui::text(" "),
                         BoxOf(body.side, {extent.width - body.side_from - 2, height}, look)});
  return ftxui::vbox({BoxOf(page.header, {extent.width, page.header.size()}, look), middle,
                      BoxOf(page.footer, {extent.width, page.footer.size()}, look)});
}

}  // namespace

Look LookOfTerminal() {
  const bool colour = EnvironmentText("NO_COLOR").empty();
  const std::string_view colours = EnvironmentText("COLORFGBG");
  return {.unicode = LocaleIsUtf8(),
          .colour = colour,
          .palette = colour && ftxui::Terminal::ColorSupport() >= ftxui::Terminal::Palette256,
          .light = colours.ends_with(";15") || colours.ends_with(";7")};
}

std::string Display::Update(const Page& page, Extent extent) {
  if (std::exchange(extent_, extent) != extent) Forget();
  ftxui::Screen screen(static_cast<int>(extent.width), static_cast<int>(extent.height));
  ftxui::Render(screen, DocumentOf(page, extent, look_));
  std::vector<std::string> lines = absl::StrSplit(screen.ToString(), "\r\n");
  std::string bytes = lines_.empty() ? "\x1b[2J" : "";
  for (size_t y = 0; y < lines.size(); ++y) {
    if (y < lines_.size() && lines[y] == lines_[y]) continue;
    const size_t end = lines[y].find_last_not_of(' ') + 1;
    absl::StrAppend(&bytes, "\x1b[", y + 1, "H", lines[y].substr(0, end),
                    end < lines[y].size() ? "\x1b[K" : "");
  }
  lines_ = std::move(lines);
  return bytes;
}

}  // namespace vramshim::tui
