#include "reader/output/exports/tables.h"

#include "reader/cli/exports/common.h"
#include "reader/cli/selection/filters.h"

namespace vramshim {
namespace {

constexpr size_t kDefaultBuckets = 1000;

absl::Status ExportEvents(Invocation& call, RowFormat format) {
  ABSL_ASSIGN_OR_RETURN(Source * source, call.SelectProcess());
  ABSL_ASSIGN_OR_RETURN(const HistoryFilter filter, MakeHistoryFilter(call, *source));
  ABSL_ASSIGN_OR_RETURN(const Coverage coverage, WriteEventTable(call.Read(*source), filter,
                                                                 call.sites(), format, call.out()));
  NoteCaveats(call, coverage);
  return absl::OkStatus();
}

absl::Status ExportTimeline(Invocation& call, RowFormat format) {
  ABSL_ASSIGN_OR_RETURN(TimelineRequest request, MakeTimelineRequest(call, kDefaultBuckets));
  ABSL_ASSIGN_OR_RETURN(const Selection selection, call.SelectJob());
  ABSL_ASSIGN_OR_RETURN(const auto windows, ReadWindows(call, selection));
  TimelineTable table(format, call.arguments().Has(kCategoriesOption.name), call.out());
  return ExportEach(call, selection, [&](const Reading& reading, uint32_t place) {
    request.elapsed_ns = windows[place];
    return table.Add(reading, request);
  });
}

absl::Status ExportSteps(Invocation& call, RowFormat format) {
  ABSL_ASSIGN_OR_RETURN(const Selection selection, call.SelectJob());
  ABSL_ASSIGN_OR_RETURN(const auto windows, ReadWindows(call, selection));
  StepRows rows(format, call.out());
  return ExportEach(call, selection, [&](const Reading& reading, uint32_t place) {
    return rows.Add(reading, call.device(), windows[place]);
  });
}

struct Table {
  std::string_view name;
  std::vector<Option> options;
  absl::Status (*run)(Invocation&, RowFormat);
};

// The first is the default.
std::vector<Table> Tables() {
  return {
      {"events", HistoryFilterOptions(), ExportEvents},
      {"steps", {kFromOption, kToOption}, ExportSteps},
      {"timeline", {kFromOption, kToOption, kBucketsOption, kCategoriesOption}, ExportTimeline}};
}

std::vector<Option> Options() {
  return WithOptionsOf(Tables(), {{"--table", Takes::kChoice, "events|steps|timeline",
                                   "What the rows are (default: events)"}});
}

template <RowFormat kFormat>
absl::Status ExportTables(Invocation& call) {
  ABSL_ASSIGN_OR_RETURN(const Table chosen, ChooseVariant(call.arguments(), "--table", Tables()));
  return chosen.run(call, kFormat);
}

}  // namespace

ExportFormat CsvFormat() {
  return {.name = "csv",
          .summary = "A --table, for spreadsheets and data frames",
          .options = Options(),
          .run = ExportTables<RowFormat::kCsv>};
}

ExportFormat JsonLinesFormat() {
  return {.name = "jsonl",
          .summary = "A --table, as one JSON object a line",
          .options = Options(),
          .run = ExportTables<RowFormat::kJsonLines>};
}

}  // namespace vramshim
