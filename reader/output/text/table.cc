#include "reader/output/text/table.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "reader/output/style/unicode.h"

namespace vramshim {
namespace {

constexpr size_t kGutter = 2;

// In "file.py:12 in function", the function gives way, since the place is what one looks up.
std::string Fit(std::string_view cell, size_t width) {
  constexpr size_t kLeastAfterPlace = 10;
  const size_t end = cell.find(" in ");
  if (end == cell.npos || end == 0 || !absl::ascii_isdigit(cell[end - 1]) || Width(cell) <= width) {
    return ShortenMiddle(cell, width);
  }
  const std::string_view place = cell.substr(0, end);
  if (Width(place) + kLeastAfterPlace > width) return ShortenMiddle(place, width);
  return std::string(place) + ShortenMiddle(cell.substr(end), width - Width(place));
}

}  // namespace

Table::Table(std::vector<Column> columns) {
  for (size_t place = 0; place < columns.size(); ++place) {
    if (!columns[place].is_shown) continue;
    columns_.push_back(std::move(columns[place]));
    places_.push_back(place);
  }
}

void Table::Add(std::vector<std::string> cells, Style style) {
  cells.resize(places_.back() + 1);
  Row& row = rows_.emplace_back(Row{.style = style});
  for (const size_t place : places_) row.cells.push_back(Printable(cells[place]));
}

std::vector<size_t> Table::FitWidths(size_t room) const {
  std::vector<size_t> widths(columns_.size());
  for (size_t i = 0; i < widths.size(); ++i) {
    widths[i] = Width(columns_[i].title);
    for (const Row& row : rows_) widths[i] = std::max(widths[i], Width(row.cells[i]));
    widths[i] = std::min(widths[i], room);
  }
  const auto slack = [&](size_t i) { return columns_[i].align == Align::kLeft ? widths[i] : 0; };
  while (std::accumulate(widths.begin(), widths.end(), kGutter * (widths.size() - 1)) > room) {
    size_t widest = 0;
    for (size_t i = 1; i < widths.size(); ++i) {
      if (slack(i) >= slack(widest)) widest = i;
    }
    if (slack(widest) == 0) break;
    --widths[widest];
  }
  return widths;
}

void Table::WriteRow(TextWriter& out, const Row& row, const std::vector<size_t>& widths,
                     size_t indent) const {
  std::string line(indent, ' ');
  size_t last_column = indent;
  for (size_t i = 0; i < widths.size(); ++i) {
    last_column = Width(line);
    const std::string cell = Fit(row.cells[i], widths[i]);
    const std::string padding(widths[i] - Width(cell), ' ');
    line += columns_[i].align == Align::kLeft ? cell + padding : padding + cell;
    line.append(kGutter, ' ');
  }
  absl::StripTrailingAsciiWhitespace(&line);
  out.Line({{line, row.style}});
  for (const std::string& note : row.notes) {
    out.Line({{std::string(last_column + kGutter, ' ')}, {note, Style::kDim}});
  }
}

void Table::Write(TextWriter& out, size_t indent) const {
  const std::vector<size_t> widths = FitWidths(TextWriter::kWidth - indent);
  Row header{.style = Style::kDim};
  for (const Column& column : columns_) header.cells.push_back(Printable(column.title));
  if (!std::ranges::all_of(header.cells, &std::string::empty)) {
    WriteRow(out, header, widths, indent);
  }
  for (const Row& row : rows_) WriteRow(out, row, widths, indent);
}

}  // namespace vramshim
