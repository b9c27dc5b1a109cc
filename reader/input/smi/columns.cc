#include "reader/input/smi/columns.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "reader/input/text/table.h"
#include "reader/input/text/values.h"

namespace vramshim::smi {
namespace {

using enum Meaning;

constexpr uint64_t kMebibyte = 1 << 20;

// nvidia-smi's own names, dmon's, and short ones for --columns.
constexpr std::pair<std::string_view, Meaning> kMeanings[] = {
    {"timestamp", kTime},   {"time", kTime},
    {"date", kDate},        {"index", kIndex},
    {"gpu", kIndex},        {"uuid", kUuid},
    {"gpu_uuid", kUuid},    {"pci_bus_id", kBusId},
    {"gpu_bus_id", kBusId}, {"name", kName},
    {"gpu_name", kName},    {"driver_version", kDriver},
    {"memory_used", kUsed}, {"used", kUsed},
    {"fb", kUsed},          {"memory_free", kFree},
    {"free", kFree},        {"memory_total", kTotal},
    {"total", kTotal},      {"memory_reserved", kReserved},
    {"sm", kBusy},          {"utilization_gpu", kBusy},
};

// dmon's "MB" is MiB too.
std::optional<double> UnitBytes(std::string_view unit) {
  if (absl::EqualsIgnoreCase(unit, "mib") || absl::EqualsIgnoreCase(unit, "mb")) return kMebibyte;
  if (absl::EqualsIgnoreCase(unit, "gib")) return 1024 * kMebibyte;
  return std::nullopt;
}

Column ReadColumn(std::string_view cell) {
  Column column;
  std::string name = absl::StrReplaceAll(text::ColumnName(cell), {{"_mi_b", "_mib"}});
  if (const size_t last = name.rfind('_'); last != name.npos && UnitBytes(name.substr(last + 1))) {
    column.unit = name.substr(last + 1);
    name.resize(last);
  }
  for (const auto& [known, meaning] : kMeanings) {
    if (name == known) column.meaning = meaning;
  }
  return column;
}

bool IsSize(std::string_view cell) {
  return absl::EndsWithIgnoreCase(cell, "MiB") && ParseBytes(cell, "");
}

// Such as 2025/06/13 00:27:52.195.
bool IsOwnTimestamp(std::string_view cell) {
  return cell.size() == 23 && cell[4] == '/' && text::ParseTimestamp(cell);
}

// Whether the figure stays within the MiB or two that rounding costs.
template <typename Figure>
bool IsSteady(const std::vector<Cells>& rows, Figure figure) {
  const auto [least, most] = std::ranges::minmax_element(rows, {}, figure);
  return figure(*most) - figure(*least) <= 2 * kMebibyte;
}

}  // namespace

bool Has(const Columns& columns, Meaning meaning) {
  return std::ranges::count(columns, meaning, &Column::meaning) != 0;
}

bool TellsUse(const Columns& columns) {
  return Has(columns, kUsed) || (Has(columns, kFree) && Has(columns, kTotal));
}

bool IsDmonHeader(const Cells& cells) {
  const std::string line = absl::StrCat("_", text::ColumnName(absl::StrJoin(cells, " ")), "_");
  const auto has = [&](auto word) { return absl::StrContains(line, word); };
  const bool begins_so =
      line.starts_with("_gpu_") || line.starts_with("_date_") || line.starts_with("_time_");
  return begins_so && has("_gpu_") && (has("_fb_bar1_") || has("_sm_mem_") || has("_pwr_gtemp_")) &&
         !has("_pid_");
}

bool IsDmonUnits(const Cells& cells) {
  const auto is_index = [](const std::string& cell) { return absl::EqualsIgnoreCase(cell, "idx"); };
  return std::ranges::any_of(cells, is_index);
}

bool IsHeader(const Cells& cells) {
  return IsDmonHeader(cells) || std::ranges::any_of(cells, [](const std::string& cell) {
           const std::string name = text::ColumnName(cell);
           const bool is_own = name.starts_with("memory_") || name.starts_with("utilization_");
           return is_own && ReadColumn(cell).meaning != kOther &&
                  (absl::StrContains(cell, '.') || name.ends_with("_mib"));
         });
}

Columns ReadHeader(const Cells& cells) {
  Columns columns;
  for (const std::string& cell : cells) {
    if (cell != "#") columns.push_back(ReadColumn(cell));
  }
  for (auto cell = cells.rbegin(); cell != cells.rend() && cell->empty(); ++cell)
    columns.pop_back();
  return columns;
}

absl::StatusOr<Columns> ParseColumns(std::string_view list) {
  Columns columns;
  for (const std::string_view name : absl::StrSplit(list, ',')) {
    const Column column = ReadColumn(name);
    if (column.meaning != kOther && Has(columns, column.meaning)) {
      return absl::InvalidArgumentError(absl::StrCat("--columns names ", name, " twice."));
    }
    columns.push_back(column);
  }
  if (TellsUse(columns)) return columns;
  return absl::InvalidArgumentError(
      "--columns needs memory.used, or memory.free and memory.total. Name every column as "
      "--query-gpu does, with commas between, and _ for one that does not matter.");
}

bool LooksLikeData(const Cells& cells) {
  const auto is_figure = [](const std::string& cell) {
    return text::ParseDecimal(cell).has_value();
  };
  return std::ranges::any_of(cells, IsSize) ||
         (std::ranges::any_of(cells, IsOwnTimestamp) && std::ranges::any_of(cells, is_figure));
}

std::string GuessColumns(const std::vector<Cells>& rows) {
  std::vector<std::string_view> names;
  std::vector<size_t> sizes;
  for (const std::string& cell : rows.front()) {
    if (IsSize(cell)) sizes.push_back(names.size());
    names.push_back(text::ParseTimestamp(cell) && absl::StrContains(cell, ':') ? "timestamp"
                    : cell.starts_with("GPU-")                                 ? "uuid"
                                                                               : "_");
  }
  const auto bytes = [](const Cells& row, size_t column) {
    return column < row.size() ? ParseBytes(row[column], "").value_or(0) : 0;
  };
  // The largest figure is the total if it stays and another is there.
  std::ranges::stable_sort(sizes, {}, [&](size_t column) { return bytes(rows.front(), column); });
  if (sizes.size() > 1 &&
      IsSteady(rows, [&](const Cells& row) { return bytes(row, sizes.back()); })) {
    names[sizes.back()] = "memory.total";
    sizes.pop_back();
  }
  if (!sizes.empty()) names[sizes[0]] = "memory.used";
  if (sizes.size() > 1) names[sizes[1]] = "memory.free";
  return absl::StrJoin(names, ",");
}

std::optional<uint64_t> ParseBytes(std::string_view cell, std::string_view unit) {
  const size_t end = cell.find_last_of("0123456789") + 1;
  std::string_view own_unit = absl::StripAsciiWhitespace(cell.substr(end));
  absl::ConsumePrefix(&own_unit, "\xc2\xa0");
  const std::optional<double> scale = UnitBytes(own_unit.empty() ? unit : own_unit);
  if (!scale) return std::nullopt;
  const std::string_view number = cell.substr(0, end);
  // nvidia-smi counts whole MiB, so a point or comma among them only groups digits.
  if (*scale != kMebibyte) return text::ToBytes(number, *scale);
  return text::ToBytes(static_cast<double>(text::ParseWhole(number).value_or(-1)), *scale);
}

}  // namespace vramshim::smi
