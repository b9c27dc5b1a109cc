#include "absl/strings/str_cat.h"
#include "reader/analysis/text/units.h"
#include "reader/output/text/common.h"
#include "reader/output/text/explain/explain.h"

namespace vramshim {

void WriteNeverFreedSection(const ExplainReport& report, TextWriter& out) {
  const ProcessSummary& process = report.subject();
  for (const DeviceSummary& device : process.devices) {
    if (!device.never_freed || device.peak_driver == 0) continue;
    const Holders& holders = *device.never_freed;
    const std::string where = absl::StrCat("GPU ", device.identity.index);
    if (holders.largest.empty()) {
      out.Gap();
      out.Labelled("Freed", absl::StrCat("Nothing was left allocated on ", where, "."));
      continue;
    }
    out.Heading(absl::StrCat("Never freed on ", where, ": ", FormatSize(holders.total_bytes)));
    WriteHolders(holders, *process.info, out);
  }
}

}  // namespace vramshim
