// Aligned columns that fit the width.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "reader/output/text/writer.h"

namespace vramshim {

enum class Align : uint8_t { kLeft, kRight };

struct Column {
  std::string title;
  Align align = Align::kLeft;
  bool is_shown = true;  // Otherwise its cells are given all the same, and left out.
};

inline Column Left(std::string title, bool is_shown = true) {
  return {std::move(title), Align::kLeft, is_shown};
}
inline Column Right(std::string title, bool is_shown = true) {
  return {std::move(title), Align::kRight, is_shown};
}

// When a row is too wide, the widest left-aligned column loses its middle. A table whose
// titles are all empty has no header.
class Table {
 public:
  explicit Table(std::vector<Column> columns);

  void Add(std::vector<std::string> cells, Style style = Style::kPlain);
  // A line under the last row, from its last column on.
  void AddNote(std::string text) { rows_.back().notes.push_back(std::move(text)); }
  void Write(TextWriter& out, size_t indent = 2) const;

 private:
  struct Row {
    std::vector<std::string> cells;
    Style style = Style::kPlain;
    std::vector<std::string> notes;
  };

  std::vector<size_t> FitWidths(size_t room) const;
  void WriteRow(TextWriter& out, const Row& row, const std::vector<size_t>& widths,
                size_t indent) const;

  std::vector<Column> columns_;
  std::vector<size_t> places_;  // Of each shown column, among the cells that are given.
  std::vector<Row> rows_;
};

}  // namespace vramshim
