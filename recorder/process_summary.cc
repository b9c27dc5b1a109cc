#include "recorder/process_summary.h"

#include <algorithm>

#include "recorder/identity.h"
#include "recorder/process_files.h"
#include "recorder/record.h"

namespace vramshim::recorder {

ProcessSummary SummariseProcess(const Path& folder) {
  uint64_t bytes = 0;
  format::FileHeader process = {};
  format::Totals totals = {};
  ForEachFile(folder, [&](const OurFile& found) {
    const uint64_t size = found.file.Size();
    bytes += size;
    if (found.header == nullptr) return;
    process = *found.header;
    format::LiveStatus status = {};
    if (process.type == format::FileType::kLive) {
      found.file.Read(&status, sizeof(status), format::kLiveStatusOffset);
    } else if (const std::optional<BlockAt> last = FindLastBlock(found.file, size)) {
      const format::Totals& latest = last->header.totals;
      status = {latest.heartbeat_unix_ns, 0, latest.ending};
      totals.failures = std::max(totals.failures, latest.failures);
    }
    format::AddToTotals(status, totals);
  });
  if (process.magic == 0) return {};
  ProcessSummary summary = {bytes, process.start_unix_ns,
                            std::max(totals.heartbeat_unix_ns, process.start_unix_ns),
                            totals.failures, totals.ending};
  const bool is_here = IsOnThisHost(process);
  // One that has given its exit status may still be joining its files.
  summary.running =
      (!summary.ended() || is_here) && IsRunning(process, summary.last_active_unix_ns, folder);
  // In another container on this machine, its lock has shown whether it is alive.
  summary.silent = !summary.ended() && !summary.running && !IsOfThisBoot(process);
  return summary;
}

}  // namespace vramshim::recorder
