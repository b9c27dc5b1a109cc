#include "reader/input/smi/importer.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "reader/input/smi/columns.h"
#include "reader/input/smi/polls.h"
#include "reader/input/text/table.h"
#include "recorder/fact_names.h"

namespace vramshim::smi {
namespace {

using format::kUnknown;
using enum Meaning;

constexpr size_t kRowsForAGuess = 10'000;

class LogReader {
 public:
  LogReader(ByteReader& bytes, PolledSource& source) : file_(bytes), source_(source) {}

  absl::Status Run(std::string_view named_columns) {
    ABSL_RETURN_IF_ERROR(file_.Extend().status());
    if (std::ranges::none_of(text::FirstRows(file_.window()), IsHeader)) {
      if (named_columns.empty()) return AskForColumns();
      ABSL_ASSIGN_OR_RETURN(columns_, ParseColumns(named_columns));
      is_headless_ = true;
    }
    while (true) {
      ABSL_ASSIGN_OR_RETURN(const bool more, table_.Next());
      if (!more) break;
      ABSL_RETURN_IF_ERROR(ReadLine());
    }
    if (std::ranges::all_of(rows_, [](const Row& row) { return row.used == kUnknown; })) {
      return Refuse(rows_.empty() ? "has no whole row of figures. Let nvidia-smi run for longer."
                                  : "has no figure for the memory in use: nvidia-smi gave none.");
    }
    source_.SetNotMeasured("allocator", "nvidia-smi sees a whole GPU, and no process on it");
    source_.SetNotMeasured("ooms", "nvidia-smi does not see failed requests");
    return AddPolls(std::move(rows_), source_);
  }

 private:
  absl::Status Refuse(std::string_view what) const {
    return absl::InvalidArgumentError(absl::StrCat(file_.path(), " ", what));
  }

  // Used and free memory look alike, so the guess is only offered.
  absl::Status AskForColumns() {
    std::vector<Cells> rows;
    while (rows.size() < kRowsForAGuess && table_.Next().value_or(false)) {
      if (LooksLikeData(table_.cells()) && (rows.empty() || !table_.unterminated())) {
        rows.push_back(table_.cells());
      }
    }
    const std::string guess = rows.empty() ? "" : GuessColumns(rows);
    return Refuse(absl::StrCat(
        "looks like an nvidia-smi log without a header, so its columns are ambiguous. Name them "
        "as --query-gpu did, with _ for any that does not matter. ",
        absl::StrContains(guess, "memory.used")
            ? absl::StrCat("They may be: --columns ", guess)
            : "For example: --columns timestamp,index,memory.used"));
  }

  absl::Status ReadLine() {
    const std::string& first = table_.cells().front();
    // A header has no cell that begins with a digit, and nearly every row has.
    const bool has_figure = std::ranges::any_of(table_.cells(), [](const std::string& cell) {
      return !cell.empty() && absl::ascii_isdigit(cell[0]);
    });
    if (!has_figure && IsHeader(table_.cells()) && !(table_.unterminated() && !rows_.empty())) {
      return ReadHeaderLine();
    }
    if (columns_.empty() || first.starts_with('#')) return absl::OkStatus();
    if (is_headless_ && rows_.empty()) {
      if (!has_figure) return absl::OkStatus();
      table_.KeepDelimiter();
      if (table_.cells().size() == 1 && columns_.size() > 1) table_.SplitAtSpaces();
    }
    const Cells& cells = table_.cells();
    if (table_.unterminated() && IsCutShort(cells)) {
      source_.NoteCutShort();
      return absl::OkStatus();
    }
    if (IsDmonUnits(cells)) return absl::OkStatus();
    // The complaints of nvidia-smi and of the scheduler land among the rows, and so do prompts.
    if (is_dmon_ ? !cells[0].empty() && !absl::ascii_isdigit(cells[0][0])
                 : cells.size() == 1 && !has_figure && !text::IsMissing(cells[0])) {
      source_.SetGap("messages", absl::StrCat("line ", table_.line(), " is no row, and says ",
                                              text::Quoted(absl::StrJoin(cells, " "))));
      return absl::OkStatus();
    }
    if (!table_.HasWidth(columns_.size())) {
      return table_.Error(absl::StrCat(cells.size(), " cells where ",
                                       is_headless_ ? "--columns names " : "the header has ",
                                       columns_.size(), ". Make them agree."));
    }
    last_cell_ = cells[columns_.size() - 1];
    return ReadRow(cells);
  }

  absl::Status ReadHeaderLine() {
    table_.KeepDelimiter();
    is_dmon_ = IsDmonHeader(table_.cells());
    if (is_dmon_ && table_.cells().size() == 1) table_.SplitAtSpaces();
    const Columns columns = ReadHeader(table_.cells());
    if (!TellsUse(columns)) {
      return Refuse(is_dmon_ ? "is from nvidia-smi dmon, but has no fb column. Give dmon -s m."
                             : "is from nvidia-smi, but has no memory.used column. Add that to "
                               "--query-gpu.");
    }
    if (!rows_.empty() &&
        !std::ranges::equal(columns, columns_, {}, &Column::meaning, &Column::meaning)) {
      return table_.Error("a header with other columns than before. Split the log there.");
    }
    columns_ = columns;
    after_header_ = true;
    return absl::OkStatus();
  }

  // A last figure that has lost its end is shorter than the one above it.
  bool IsCutShort(const Cells& cells) const {
    if (cells.size() != columns_.size()) return cells.size() < columns_.size();
    if (table_.ends_within_quotes()) return true;
    if (columns_.back().meaning == kOther || absl::EndsWithIgnoreCase(cells.back(), "B"))
      return false;
    return cells.back().size() < last_cell_.size() || absl::EndsWithIgnoreCase(last_cell_, "B");
  }

  absl::Status ReadRow(const Cells& cells) {
    std::array<std::string_view, static_cast<size_t>(kBusy) + 1> values;
    const auto value = [&](Meaning meaning) -> auto& {
      return values[static_cast<size_t>(meaning)];
    };
    Row row{.follows_header = std::exchange(after_header_, false)};
    uint64_t reserved = 0;
    for (size_t i = 0; i < columns_.size(); ++i) {
      const Meaning meaning = columns_[i].meaning;
      if (text::IsMissing(cells[i])) continue;
      value(meaning) = cells[i];
      if (meaning < kUsed || meaning > kReserved) continue;
      const std::optional<uint64_t> bytes = ParseBytes(cells[i], columns_[i].unit);
      if (!bytes) return Misplaced(cells[i], "a size in MiB");
      (meaning == kUsed    ? row.used
       : meaning == kFree  ? row.free
       : meaning == kTotal ? row.total
                           : reserved) = *bytes;
    }
    if (row.used == kUnknown && row.total != kUnknown &&
        row.free <= row.total - std::min(row.total, reserved)) {
      row.used = row.total - std::min(row.total, reserved) - row.free;
    }
    const auto busy =
        text::ParseWhole(absl::StripAsciiWhitespace(absl::StripSuffix(value(kBusy), "%")));
    if (busy >= 0 && busy <= 100) row.busy = busy.value_or(0);
    if (Has(columns_, kTime) || Has(columns_, kDate)) {
      const std::string time = absl::StrCat(value(kDate), " ", value(kTime));
      row.time = text::ParseTimestamp(absl::StripAsciiWhitespace(time));
      if (!row.time)
        return Misplaced(absl::StripAsciiWhitespace(time),
                         "a time such as 2025/06/13 00:27:52.195");
    }
    ABSL_ASSIGN_OR_RETURN(
        row.device, DeviceOf(value(kIndex), Has(columns_, kUuid) ? value(kUuid) : value(kBusId)));
    if (!source_.info().device_facts.contains(row.device.value_or(0))) {
      ProcessInfo& info = source_.mutable_info();
      const auto note = [&](Facts& facts, std::string_view name, Meaning meaning) {
        if (!value(meaning).empty()) facts[std::string(name)] = value(meaning);
      };
      note(info.device_facts[row.device.value_or(0)], fact::kDeviceName, kName);
      note(info.device_facts[row.device.value_or(0)], fact::kDeviceUuid, kUuid);
      note(info.facts, absl::StrCat(fact::kVersion, "nvidia_driver"), kDriver);
    }
    rows_.push_back(row);
    if (rows_.size() <= PolledSource::kMaxEntries) return absl::OkStatus();
    return Refuse(absl::StrCat("holds more than the limit of ", PolledSource::kMaxEntries,
                               " rows. Split it."));
  }

  // By its index, or else by the order in which the log first names it.
  absl::StatusOr<std::optional<uint8_t>> DeviceOf(std::string_view index, std::string_view id) {
    const bool by_index = Has(columns_, kIndex);
    if (!by_index && !Has(columns_, kUuid) && !Has(columns_, kBusId)) return std::nullopt;
    const int64_t number = by_index ? text::ParseWhole(index).value_or(-1)
                                    : ids_.try_emplace(std::string(id), ids_.size()).first->second;
    if (number >= 0 && number < format::kHostDevice) return static_cast<uint8_t>(number);
    return Misplaced(by_index ? index : id,
                     absl::StrCat("one of at most ", +format::kHostDevice, " GPUs"));
  }

  absl::Status Misplaced(std::string_view cell, std::string_view expected) const {
    return table_.Error(
        absl::StrCat(text::Quoted(cell), " where ", expected, " belongs. ",
                     is_headless_ ? "Check --columns." : "Mend that line, or remove it."));
  }

  text::TextReader file_;
  text::TableReader table_{file_};
  PolledSource& source_;
  Columns columns_;
  std::deque<Row> rows_;
  std::map<std::string, int64_t> ids_;
  std::string last_cell_;
  bool is_headless_ = false;
  bool is_dmon_ = false;
  bool after_header_ = false;
};

}  // namespace

bool Recognises(std::string_view head) {
  const std::string decoded = text::DecodeHead(head);
  if (absl::StrContains(decoded.substr(0, 256), '\0')) return false;
  const std::vector<Cells> rows = text::FirstRows(decoded);
  // A script that calls nvidia-smi has the names too, but no figures below them.
  const auto header = std::ranges::find_if(rows, IsHeader);
  if (header != rows.end()) {
    return header + 1 == rows.end() || IsDmonHeader(*header) ||
           std::ranges::any_of(header[1], [](const std::string& cell) {
             return ParseBytes(cell, "mib") || text::ParseTimestamp(cell) || cell.ends_with('%');
           });
  }
  return !rows.empty() && 2 * std::ranges::count_if(rows, LooksLikeData) > std::ssize(rows);
}

absl::StatusOr<ImportedSources> Open(const std::string& path, const ImportOptions& options) {
  return OpenOneProcess<PolledSource>(
      path, "nvidia-smi log", options,
      [&](auto& source, auto& bytes) { return LogReader(bytes, source).Run(options.columns); });
}

}  // namespace vramshim::smi
