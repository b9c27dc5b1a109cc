#include "reader/output/reports/watch.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "reader/analysis/text/units.h"
#include "reader/output/style/unicode.h"

namespace vramshim::watch {
namespace {

constexpr char kRow[] = "%-8s  %-17s %6s ";
constexpr char kFigures[] = "%8s %4s %9s %8s %7s";

// One unit throughout, so that the columns stay narrow and lines can be compared.
std::string GibibytesOrDash(std::optional<uint64_t> bytes) {
  return bytes ? absl::StrFormat("%.2f", static_cast<double>(*bytes) / (1 << 30)) : "-";
}

double Fullness(const Status* status) {
  return static_cast<double>(status->used.value_or(0)) /
         static_cast<double>(std::max<uint64_t>(status->total.value_or(UINT64_MAX), 1));
}

std::string Figures(const Status& status) {
  return absl::StrFormat(
      kFigures, GibibytesOrDash(status.used),
      status.used && status.total ? absl::StrFormat("%.0f%%", Fullness(&status) * 100) : "-",
      GibibytesOrDash(status.allocated), GibibytesOrDash(status.reserved),
      GibibytesOrDash(status.peak));
}

std::string Remarks(const Status& status) {
  std::string text;
  if (status.forecast)
    text = absl::StrCat("At this rate it is full in ", Describe(*status.forecast), ". ");
  if (!status.exact) text += "Events are missing, so this is not exact.";
  return text;
}

Style StyleOf(AlertKind kind) {
  if (kind == AlertKind::kEnded) return Style::kPlain;
  return kind == AlertKind::kWarning || kind == AlertKind::kForecast ? Style::kYellow : Style::kRed;
}

template <typename Number>
std::string OrEmpty(const std::optional<Number>& number) {
  return number ? absl::StrCat(*number) : "";
}

}  // namespace

Rows::Rows(RowFormat format, std::ostream& out, bool with_header)
    : rows_(format,
            {"time", "kind", "job", "rank", "pid", "device", "steps_completed", "used_bytes",
             "total_bytes", "allocated_bytes", "reserved_bytes", "peak_bytes", "new_peak", "exact",
             "seconds_to_oom", "steps_to_oom", "message"},
            out, with_header) {}

void Rows::Write(const Update& update, absl::Time now) {
  const std::string time = absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", now, absl::UTCTimeZone());
  for (const Status& status : update.statuses) WriteRow(time, "sample", status, "");
  for (const Alert& alert : update.alerts)
    WriteRow(time, NameOf(alert.kind), alert.status, alert.message);
}

void Rows::WriteRow(std::string_view time, std::string_view kind, const Status& status,
                    std::string_view message) {
  const std::optional<Forecast>& forecast = status.forecast;
  rows_.Text(time).Text(kind).Text(status.job).Number(status.rank).Number(status.pid);
  rows_.Number(status.device).Unsigned(status.steps).Unsigned(status.used).Unsigned(status.total);
  rows_.Unsigned(status.allocated).Unsigned(status.reserved).Unsigned(status.peak);
  rows_.Flag(status.is_new_peak).Flag(status.exact);
  rows_.Seconds(forecast ? std::optional(forecast->ns) : std::nullopt);
  rows_.Unsigned(forecast ? forecast->steps : std::nullopt).Text(message).EndRow();
}

void Lines::Write(const Update& update, absl::Time now) {
  constexpr size_t kIndent = 10;
  constexpr absl::Duration kRepeatAfter = absl::Minutes(1);  // So a quiet job is seen to live.
  const std::string time = absl::FormatTime("%H:%M:%S", now, absl::LocalTimeZone());
  std::vector<const Status*> statuses;
  for (const Status& status : update.statuses) statuses.push_back(&status);
  if (statuses.size() > limit_) {
    std::ranges::stable_sort(statuses, std::ranges::greater(), Fullness);
    statuses.resize(limit_);
  }
  bool wrote = false;
  for (const Status* status : statuses) {
    const std::string figures = Figures(*status);
    Shown& shown = shown_[absl::StrCat(OrEmpty(status->pid), NameOf(*status))];
    if (shown.figures == figures && now - shown.at < kRepeatAfter) continue;
    shown = {figures, now};
    wrote = true;
    if (!std::exchange(has_heading_, true)) {
      out_.Line({{absl::StrFormat(kRow, "Time", "Sizes in GiB", "Steps") +
                      absl::StrFormat(kFigures, "GPU used", "", "Allocated", "Reserved", "Peak"),
                  Style::kDim}});
    }
    const std::string line = absl::StrFormat(kRow, time, NameOf(*status),
                                             status->steps ? absl::StrCat(*status->steps) : "-");
    out_.Line({{line + figures}, {status->is_new_peak ? " new" : "", Style::kYellow}});
    out_.LabelledIfAny("", Remarks(*status), Style::kYellow, kIndent);
  }
  if (wrote && update.statuses.size() > limit_) {
    out_.Paragraph(absl::StrCat("and ", update.statuses.size() - limit_, " less full; see --limit"),
                   Style::kDim, kIndent);
  }
  for (const Alert& alert : update.alerts) {
    out_.Labelled(time,
                  absl::StrCat(absl::AsciiStrToUpper(NameOf(alert.kind)), ": ", alert.message),
                  StyleOf(alert.kind), kIndent);
  }
}

std::vector<std::string> VariablesOf(const Alert& alert) {
  const Status& status = alert.status;
  std::vector<std::string> variables = {
      absl::StrCat("KIND=", NameOf(alert.kind)),
      "MESSAGE=" + Printable(alert.message),
      "JOB=" + Printable(status.job),
      "RANK=" + OrEmpty(status.rank),
      "PID=" + OrEmpty(status.pid),
      "DEVICE=" + OrEmpty(status.device),
      "USED_BYTES=" + OrEmpty(status.used),
      "TOTAL_BYTES=" + OrEmpty(status.total),
      "SECONDS_TO_OOM=" + (status.forecast ? absl::StrCat(status.forecast->ns / kSecond) : "")};
  for (std::string& variable : variables) variable.insert(0, "VRAMSHIM_ALERT_");
  return variables;
}

}  // namespace vramshim::watch
