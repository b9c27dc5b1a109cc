#include "reader/input/stormlog/files.h"

#include <algorithm>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "reader/input/text/table.h"
#include "reader/input/text/values.h"

namespace vramshim::stormlog {
namespace {

constexpr double kMebibyte = 1 << 20;

// Each version of the schema has one of these pairs.
constexpr std::pair<std::string_view, std::string_view> kTellingFields[] = {
    {"timestamp_ns", "allocator_allocated_bytes"},
    {"timestamp", "memory_allocated"},
    {"timestamp", "memory_mb"},
    {"timestamp", "allocated_memory"},
};

bool IsHeader(const std::vector<std::string>& cells) {
  std::vector<std::string> names;
  std::ranges::transform(cells, std::back_inserter(names), text::ColumnName);
  return std::ranges::any_of(kTellingFields, [&](const auto& pair) {
    return std::ranges::count(names, pair.first) != 0 &&
           std::ranges::count(names, pair.second) != 0;
  });
}

bool IsTable(std::string_view head) { return std::ranges::any_of(text::FirstRows(head), IsHeader); }

absl::Status AddRecord(std::span<const std::string_view> values, Sessions& sessions) {
  ABSL_ASSIGN_OR_RETURN(const Record record, ReadRecord(values));
  return sessions.Add(record);
}

absl::Status ReadTable(text::TextReader& file, Sessions& sessions) {
  text::TableReader table(file);
  const std::span<const std::string_view> names = FieldNames();
  std::vector<std::string> header;
  std::vector<size_t> places;  // Of each column among the names, or just past them.
  std::vector<std::string_view> values(names.size() + 1);
  bool cut_short = false;
  while (true) {
    ABSL_ASSIGN_OR_RETURN(const bool more, table.Next());
    if (!more) break;
    const std::vector<std::string>& cells = table.cells();
    if (header.empty() && IsHeader(cells)) {
      table.KeepDelimiter();
      header = cells;
      while (header.back().empty()) header.pop_back();
      for (const std::string& cell : header) {
        places.push_back(std::ranges::find(names, text::ColumnName(cell)) - names.begin());
      }
    }
    // Files that were joined repeat the header.
    if (header.empty() ||
        std::ranges::equal(header, std::span(cells).first(std::min(cells.size(), header.size())))) {
      continue;
    }
    if (table.unterminated() && (cells.size() < header.size() || table.ends_within_quotes())) {
      cut_short = true;
      break;
    }
    if (!table.HasWidth(header.size())) {
      return table.Error(absl::StrCat(cells.size(), " cells where the header has ", header.size(),
                                      ". Mend that line, or remove it."));
    }
    for (size_t i = 0; i < places.size(); ++i) values[places[i]] = cells[i];
    if (const absl::Status added = AddRecord(values, sessions); !added.ok()) {
      return table.Error(added.message());
    }
  }
  sessions.EndFile(file.file_bytes(), cut_short, std::nullopt);
  return absl::OkStatus();
}

// Parallel arrays, from `diagnose` and from the TensorFlow and JAX commands.
absl::Status ReadTimeline(const text::JsonFields& fields, Record record, Sessions& sessions) {
  const std::vector<std::string> times = text::JsonItems(fields["timestamps"]);
  const std::vector<std::string> reserved = text::JsonItems(fields["reserved"]);
  const bool is_usage = !fields["memory_usage"].empty();
  const std::vector<std::string> allocated =
      text::JsonItems(fields[is_usage ? "memory_usage" : "allocated"]);
  if (allocated.size() != times.size()) {
    return absl::InvalidArgumentError(absl::StrCat(times.size(), " timestamps for ",
                                                   allocated.size(), " figures. Copy it again."));
  }
  // The peak is in MiB. So is TensorFlow's usage, while JAX's is in bytes.
  const double peak = text::ParseDecimal(fields["peak_memory"]).value_or(0);
  const bool in_bytes = !is_usage || std::ranges::any_of(allocated, [&](const std::string& item) {
    return peak > 0 && text::ParseDecimal(item) > 2 * peak;
  });
  const auto bytes = [&](const std::vector<std::string>& figures, size_t i) {
    if (i >= figures.size()) return format::kUnknown;
    return text::ToBytes(figures[i], in_bytes ? 1 : kMebibyte).value_or(format::kUnknown);
  };
  for (size_t i = 0; i < times.size(); ++i) {
    const std::optional<int64_t> time = text::ParseUnixSeconds(times[i]);
    if (!time) {
      return absl::InvalidArgumentError(
          absl::StrCat(text::Quoted(times[i]), " among its timestamps, which is no time."));
    }
    record.unix_ns = *time;
    record.counters.allocated = bytes(allocated, i);
    record.counters.reserved = bytes(reserved, i);
    ABSL_RETURN_IF_ERROR(sessions.Add(record));
  }
  if (!is_usage || times.empty()) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(Session * session, sessions.Find(record.identity));
  session->source().SetGap("device",
                           "the file names no device, and is read as GPU 0's. It may be "
                           "another's, or the host's");
  if (const auto dropped = text::ParseWhole(fields["history_dropped_samples"]); dropped > 0) {
    session->source().SetGap(
        "dropped", absl::StrCat("Stormlog dropped its first ", *dropped,
                                " samples. It gives the peak of the whole run as ", peak, " MiB"));
  }
  return absl::OkStatus();
}

absl::Status ReadJson(text::TextReader& file, const Record& like, Sessions& sessions) {
  std::vector<std::string_view> names(FieldNames().begin(), FieldNames().end());
  const size_t timestamps = names.size();
  names.insert(names.end(), {"timestamps", "allocated", "reserved", "memory_usage", "peak_memory",
                             "history_dropped_samples"});
  text::JsonFields fields(names);
  text::JsonRecords records(file, {"events", "snapshots"});
  for (bool is_first = true;; is_first = false) {
    ABSL_ASSIGN_OR_RETURN(const bool more, records.Next(fields));
    // With no events in its list, the outer object may still have a timeline.
    if (!more && !(is_first && fields.Parse(records.envelope()))) break;
    const bool is_timeline = !fields.values()[timestamps].empty();
    if (!more && !is_timeline) break;
    const absl::Status added =
        is_timeline ? ReadTimeline(fields, like, sessions) : AddRecord(fields.values(), sessions);
    if (!added.ok()) return records.Error(added.message());
    if (!more) break;
  }
  const std::string skipped = records.DescribeSkipped();
  if (sessions.empty() && (records.cut_short() || !skipped.empty())) {
    return absl::InvalidArgumentError(absl::StrCat(
        file.path(), " has no whole event: it is cut short, or is not JSON. Copy it again."));
  }
  sessions.EndFile(file.file_bytes(), records.cut_short(),
                   skipped.empty() ? std::nullopt : std::optional(Damage{file.path(), skipped}));
  return absl::OkStatus();
}

}  // namespace

bool HoldsEvents(std::string_view head) {
  const auto is_in_json = [&](const auto& pair) {
    return text::HasJsonKeys(head, {pair.first, pair.second});
  };
  // A report quotes the same names, and begins with a summary.
  if (text::HasJsonKeys(head, {"optimization_score"})) return false;
  return std::ranges::any_of(kTellingFields, is_in_json) ||
         text::HasJsonKeys(head, {"peak_memory", "average_memory", "memory_usage"}) ||
         text::HasJsonKeys(head, {"timestamps", "allocated", "reserved"}) || IsTable(head);
}

absl::Status ReadEvents(const std::string& path, std::function<void(double)> on_progress,
                        const Record& like, Sessions& sessions) {
  ABSL_ASSIGN_OR_RETURN(const auto bytes, ByteReader::Open(path, std::move(on_progress)));
  text::TextReader file(*bytes);
  ABSL_RETURN_IF_ERROR(file.Extend().status());
  return IsTable(file.window()) ? ReadTable(file, sessions) : ReadJson(file, like, sessions);
}

}  // namespace vramshim::stormlog
