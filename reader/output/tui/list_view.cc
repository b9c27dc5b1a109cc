#include "reader/output/tui/list_view.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "reader/output/style/unicode.h"
#include "reader/output/tui/keys.h"

namespace vramshim::tui {
namespace {

using enum ListColumn::Kind;

constexpr size_t kCellGap = 2;
constexpr size_t kSideBySideFrom = 160;

// Nothing unless it is all ranks, such as "0,2-5".
std::optional<std::vector<Interval<uint64_t>>> ReadRankFilter(std::string_view filter) {
  std::vector<Interval<uint64_t>> ranges;
  for (std::string_view part : absl::StrSplit(filter, ',', absl::SkipEmpty())) {
    if (part.ends_with('-')) part.remove_suffix(1);  // It is still being typed.
    const auto range = ParseInterval(part);
    if (!range) return std::nullopt;
    ranges.push_back(*range);
  }
  return ranges;
}

std::vector<size_t> ColumnWidths(const Listing& listing, size_t width) {
  constexpr size_t kWidestWord = 28;
  std::vector<size_t> widths;
  size_t cell = 0;
  for (const ListColumn& column : listing.columns) {
    size_t widest = column.kind == kStrip ? 0 : Width(column.title);
    for (const auto* items : {&listing.fixed_items, &listing.items}) {
      for (const Item& item : *items) {
        if (column.kind != kStrip) widest = std::max(widest, Width(item.cells[cell].text));
      }
    }
    cell += column.kind == kStrip ? 0 : 1;
    widths.push_back(column.kind == kText ? 0 : std::min(widest, kWidestWord));
    width -= std::min(width, widths.back() + kCellGap);
  }
  const bool has_text = std::ranges::count(listing.columns, kText, &ListColumn::kind) != 0;
  const bool has_strip = std::ranges::count(listing.columns, kStrip, &ListColumn::kind) != 0;
  const size_t strip = !has_strip ? 0 : has_text ? width / 4 : width;
  for (size_t i = 0; i < widths.size(); ++i) {
    if (listing.columns[i].kind == kStrip) widths[i] = strip;
    if (listing.columns[i].kind == kText) widths[i] = width - strip;
  }
  return widths;
}

// A cell shows its largest block. If it is mostly a hole, the block is drawn thin but not lost.
Row DrawStripes(const std::vector<Stripe>& stripes, uint64_t full, size_t width, const Look& look) {
  struct Cell {
    double blocks = 0, holes = 0, largest = 0;
    const Paint* paint = nullptr;
  };
  uint64_t total = 0;
  for (const Stripe& stripe : stripes) total += stripe.bytes;
  const double scale =
      static_cast<double>(width) / static_cast<double>(std::max<uint64_t>({full, total, 1}));
  std::vector<Cell> cells(width);
  double from = 0;
  for (const Stripe& stripe : stripes) {
    const double to = from + (static_cast<double>(stripe.bytes) * scale);
    for (auto i = static_cast<size_t>(from); i < width && static_cast<double>(i) + 1e-9 < to; ++i) {
      const double part =
          std::min(to, static_cast<double>(i + 1)) - std::max(from, static_cast<double>(i));
      (stripe.paint ? cells[i].blocks : cells[i].holes) += part;
      if (stripe.paint && part > cells[i].largest)
        cells[i].largest = part, cells[i].paint = &*stripe.paint;
    }
    from = to;
  }
  // None reaches the top of its cell, so that rows stay apart.
  constexpr std::string_view kEighths[] = {"╻", "╻", "▖", "▖", "▇", "▇", "▇", "▇"};
  Row row;
  for (const Cell& cell : cells) {
    if (cell.paint == nullptr) {
      Append(row, cell.holes > 0 ? Run(look.Glyph("·", "."), Style::kDim) : Run(" "));
      continue;
    }
    Run run = Solid(*cell.paint, look);
    const auto eighths = static_cast<size_t>(std::max(std::lround(cell.blocks * 8), 1L));
    if (look.palette && look.unicode) run.text = kEighths[std::min<size_t>(eighths, 8) - 1];
    Append(row, std::move(run));
  }
  return row;
}

// With no item, the titles.
Row LayOutItem(const Listing& listing, const Item* item, const std::vector<size_t>& widths,
               uint64_t strip_bytes, bool is_chosen, const Look& look) {
  Row row = {{is_chosen ? look.Glyph("▸", ">") : " ", Style::kBold}};
  size_t cell = 0;
  for (size_t i = 0; i < widths.size(); ++i) {
    const ListColumn& column = listing.columns[i];
    if (column.kind == kStrip && item != nullptr) {
      row.emplace_back(" ");
      for (Run& run : DrawStripes(item->strip, strip_bytes, widths[i], look))
        row.push_back(std::move(run));
      row.emplace_back(" ");
      continue;
    }
    Run run = item != nullptr ? item->cells[cell++] : Run(column.title, Style::kDim);
    // Words matter most at their start, but a name such as a job's may differ only at its end.
    if (absl::StrContains(run.text, ' ')) run.text = ShortenEnd(run.text, widths[i]);
    run = Sized(std::move(run), widths[i], column.kind == kFigure);
    run.text = absl::StrCat(" ", run.text, i + 1 < widths.size() ? " " : "");
    run.reversed = is_chosen;
    if (is_chosen) run.style = Style::kPlain;
    row.push_back(std::move(run));
  }
  return row;
}

Row RuleWith(const std::string& words, size_t width, const Look& look) {
  std::string rule;
  for (size_t i = Width(words) + 3; i < width; ++i) rule += look.Glyph("─", "-");
  return {{absl::StrCat(rule, " ", words, " ", look.Glyph("─", "-")), Style::kDim}};
}

}  // namespace

Rows Flow(const Rows& entries, size_t width) {
  Rows rows;
  for (const Row& entry : entries) {
    if (rows.empty() || WidthOf(rows.back()) + kCellGap + WidthOf(entry) > width)
      rows.emplace_back();
    rows.back().emplace_back("  ");
    rows.back().insert(rows.back().end(), entry.begin(), entry.end());
  }
  return rows;
}

Rows Pager::Show(const Rows& rows, size_t height) {
  page_ = std::max<size_t>(height, 2) - 1;
  last_top_ = rows.size() - std::min(rows.size(), height);
  const auto first = rows.begin() + static_cast<std::ptrdiff_t>(std::min(top_, last_top_));
  return {first, first + static_cast<std::ptrdiff_t>(std::min(rows.size(), height))};
}

bool Pager::Press(std::string_view pressed) { return Navigate(pressed, page_, last_top_, top_); }

std::vector<const Item*> ListView::Matches(const Listing& listing) const {
  const auto ranks = ReadRankFilter(filter_);
  const auto mentions = [&](const Row& row) {
    return std::ranges::any_of(
        row, [&](const Run& run) { return absl::StrContainsIgnoreCase(run.text, filter_); });
  };
  // A rank's detail names lines that all ranks share.
  const auto passes = [&](const Item& item) {
    if (!item.rank) return mentions(item.cells) || std::ranges::any_of(item.detail, mentions);
    if (!ranks) return mentions(item.cells);
    return std::ranges::any_of(*ranks,
                               [&](const auto& range) { return range.Contains(*item.rank); });
  };
  std::vector<const Item*> items;
  for (const Item& item : listing.items) {
    if (filter_.empty() || passes(item)) items.push_back(&item);
  }
  return items;
}

size_t ListView::PlaceAmong(const std::vector<const Item*>& items, const Listing& listing) const {
  const std::string& wanted = chosen_.empty() ? listing.first_choice : chosen_;
  if (chosen_place_ < items.size() && items[chosen_place_]->key == wanted) return chosen_place_;
  const auto found = std::ranges::find(items, wanted, &Item::key);
  return found == items.end() ? 0 : found - items.begin();
}

const Item* ListView::Chosen(const Listing& listing) const {
  const std::vector<const Item*> items = Matches(listing);
  return items.empty() ? nullptr : items[PlaceAmong(items, listing)];
}

Panes ListView::Show(const Listing& listing, Extent extent, const Look& look) {
  constexpr size_t kMostIntro = 4;
  const std::vector<const Item*> items = Matches(listing);
  const size_t place = PlaceAmong(items, listing);
  expanded_ &= !items.empty();
  if (expanded_) return {pager_.Show(items[place]->detail, extent.height)};

  Panes panes{listing.intro};
  if (listing.items.empty()) return panes;
  Rows& rows = panes.main;
  rows.resize(std::min(rows.size(), kMostIntro));
  const bool is_wide = extent.width >= kSideBySideFrom;
  const size_t width = is_wide ? extent.width - TextWriter::kWidth - 2 : extent.width;
  Append(rows, Flow(listing.legend, width));
  if (extent.height > 24 || listing.legend.empty()) rows.emplace_back();

  const std::vector<size_t> widths = ColumnWidths(listing, width);
  const uint64_t strip_bytes = own_scales_ ? 0 : listing.strip_bytes;
  rows.push_back(LayOutItem(listing, nullptr, widths, 0, false, look));
  for (const Item& item : listing.fixed_items) {
    if (!own_scales_) rows.push_back(LayOutItem(listing, &item, widths, strip_bytes, false, look));
  }
  const size_t room = extent.height - std::min(extent.height, rows.size() + 1);
  page_ = std::clamp<size_t>(is_wide ? room : room * 11 / 20, 1, listing.items.size());
  if (place > top_ + (page_ * 2)) top_ = place - (page_ / 2);
  top_ = std::clamp(top_, place - std::min(place, page_ - 1), place);
  top_ = std::min(top_, items.size() - std::min(items.size(), page_));
  for (size_t i = top_; i < top_ + page_; ++i) {
    rows.push_back(i < items.size()
                       ? LayOutItem(listing, items[i], widths, strip_bytes, i == place, look)
                       : Row());
  }
  const std::string count =
      items.empty() ? "none" : absl::StrCat(place + 1, " of ", FormatCount(items.size()));
  rows.push_back(
      RuleWith(absl::StrCat(own_scales_ ? "each to its own scale, " : "", count,
                            filter_.empty() ? "" : absl::StrCat(" with \"", filter_, "\"")),
               width, look));
  if (items.empty()) return panes;
  Append(is_wide ? panes.side : rows, items[place]->detail);
  panes.side_from = width;
  return panes;
}

void ListView::Type(std::string_view pressed) {
  if (pressed == key::kEscape) filter_.clear();
  if (pressed == key::kEscape || pressed == key::kEnter) is_typing_ = false;
  if (pressed == key::kBackspace) {
    while (!filter_.empty() && (filter_.back() & 0xc0) == 0x80) filter_.pop_back();
    if (!filter_.empty()) filter_.pop_back();
  }
  std::string_view rest = pressed;
  TakeCharacter(rest);
  if (rest.empty()) filter_ += pressed;
}

bool ListView::Press(std::string_view pressed, const Listing& listing) {
  if (is_typing_ && pressed != key::kUp && pressed != key::kDown) {
    Type(pressed);
    return true;
  }
  if (expanded_) {
    expanded_ = pressed != key::kEscape && pressed != key::kEnter;
    return !expanded_ || pager_.Press(pressed);
  }
  if (pressed == "/" || (pressed == key::kEscape && !filter_.empty())) {
    filter_.clear();
    is_typing_ = pressed == "/";
    return true;
  }
  const std::vector<const Item*> items = Matches(listing);
  size_t place = PlaceAmong(items, listing);
  if (items.empty() || !Navigate(pressed, page_, items.size() - 1, place)) return false;
  chosen_ = items[place]->key;
  chosen_place_ = place;
  return true;
}

}  // namespace vramshim::tui
