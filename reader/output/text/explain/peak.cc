#include <algorithm>

#include "absl/strings/str_cat.h"
#include "reader/analysis/units.h"
#include "reader/output/text/common.h"
#include "reader/output/text/explain/explain.h"

namespace vramshim {
namespace {

std::string Sparkline(const std::vector<uint64_t>& curve) {
  constexpr std::string_view kLevels[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  std::string line;
  const uint64_t level = (std::ranges::max(curve) / std::size(kLevels)) + 1;
  for (const uint64_t value : curve) line += kLevels[value / level];
  return line;
}

void WritePeak(const DeviceSummary& device, const ProcessSummary& process, TextWriter& out) {
  const uint64_t peak = device.peak_holders.total_bytes;
  const std::optional<uint64_t> total = device.identity.total_bytes;
  if (!HasHistory(*process.info)) {
    out.Labelled("Held", absl::StrCat(FormatSize(peak), " allocated and ",
                                      FormatSize(device.at_end.reserved), " reserved on ",
                                      DescribeDevice(*process.info, device.identity.index), "."));
    return;
  }
  out.Labelled("Peak",
               absl::StrCat(FormatSize(peak), " (", Counted(peak, "byte"), ") ",
                            device.has_allocator ? "allocated, " : "held from the driver, ",
                            DescribeMark(device.peak, process.coverage.first_time_ns), "."));
  const uint64_t most = device.has_allocator ? device.peak_reserved : device.peak_driver;
  const std::string where = DescribeDevice(*process.info, device.identity.index);
  out.Labelled(
      "",
      most == 0 && peak != 0
          ? absl::StrCat("What was reserved on ", where, " was not measured.")
          : absl::StrCat("At most ", FormatSize(most), device.has_allocator ? " reserved" : " held",
                         total ? absl::StrCat(", ", Percent(most, *total), " of ") : " on ", where,
                         "."));
  if (peak != 0) out.Labelled("Trend", Sparkline(device.curve));
}

}  // namespace

void WritePeakSection(const ExplainReport& report, TextWriter& out) {
  const ProcessSummary& process = report.subject();
  for (const DeviceSummary& device : process.devices) {
    out.Gap();
    WritePeak(device, process, out);
    // An OOM's holders are above, and are the ones that matter.
    if (report.explanation.verdict.oom || device.peak_holders.largest.empty()) continue;
    out.Heading(HasHistory(*process.info) ? "Who held it at the peak" : "Who held it");
    WriteHolders(device.peak_holders, *process.info, out);
  }
}

}  // namespace vramshim
