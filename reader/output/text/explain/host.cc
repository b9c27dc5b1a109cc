#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "reader/analysis/text/units.h"
#include "reader/output/text/explain/explain.h"

namespace vramshim {
namespace {

std::string DescribeResident(const Extremes<HostReading>& readings) {
  const HostReading& peak = readings.peak;
  std::string text = absl::StrCat(FormatSize(peak.resident.value_or(0)), " resident");
  if (peak.children.value_or(0) != 0) {
    absl::StrAppend(&text, " and ", FormatSize(*peak.children), " in ",
                    peak.child_count ? Counted(*peak.child_count, "child process") : "children");
  }
  absl::StrAppend(&text, " at the sampled peak");
  if (FormatSize(readings.last.with_children()) != FormatSize(peak.with_children())) {
    absl::StrAppend(&text, ", ", FormatSize(readings.last.with_children()), " at the end");
  }
  return text + ".";
}

}  // namespace

void WriteHostSection(const ExplainReport& report, TextWriter& out) {
  const HostSummary& host = report.subject().host;
  std::vector<std::string> sentences;
  if (host.process && host.process->peak.resident) {
    sentences.push_back(DescribeResident(*host.process));
  }
  if (host.peak_pinned != 0) {
    sentences.push_back(absl::StrCat("Up to ", FormatSize(host.peak_pinned), " pinned."));
  }
  // Without a limit, a cgroup's use is mostly other programs'.
  if (host.cgroup && host.cgroup->peak.limit) {
    sentences.push_back(absl::StrCat("Its cgroup needed up to ",
                                     FormatSize(host.cgroup->peak.needed()), " of ",
                                     FormatSize(host.cgroup->peak.limit.value_or(0)), "."));
  }
  if (sentences.empty()) return;
  out.Gap();
  out.Labelled("Host", absl::StrJoin(sentences, " "));
}

}  // namespace vramshim
