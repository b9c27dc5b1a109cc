#include <algorithm>

#include "absl/strings/str_cat.h"
#include "reader/analysis/units.h"
#include "reader/output/text/common.h"
#include "reader/output/text/explain/explain.h"
#include "reader/output/text/table.h"

namespace vramshim {
namespace {

constexpr size_t kBarWidth = 20;
constexpr size_t kListedAtEachEnd = 5;

void WriteRequest(const OomSummary& oom, const ExplainReport& report, TextWriter& out) {
  const ProcessSummary& process = report.subject();
  const Failure& failure = oom.failure;
  out.Gap();
  out.Labelled(
      "Failed",
      absl::StrCat(
          FormatSize(failure.requested),
          failure.in_allocator ? " asked for" : " asked of the driver",
          failure.device_free ? ", with " + FormatSize(*failure.device_free) + " free" : "", ", ",
          DescribeMark(failure.mark, process.coverage.first_time_ns), ".",
          oom.caught == true ? " The program caught it." : ""));
  WriteSite("At", oom.site, *process.info, out);
  if (report.sites.Frames(failure.stack).size() <= (oom.site.library ? 2 : 1)) return;
  out.Labelled("Stack", "innermost first", Style::kDim);
  WriteStack(failure.stack, report.sites, TextWriter::kLabelWidth, out);
}

void WriteAccount(const OomSummary& oom, const ProcessInfo& info, TextWriter& out) {
  const Failure& failure = oom.failure;
  const Usage& usage = failure.usage;
  const std::optional<uint64_t> total = IdentifyDevice(info, failure.device).total_bytes;
  const uint64_t held = std::max(usage.driver, usage.reserved);
  const uint64_t known = held + failure.device_free.value_or(0);
  Table table({{""}, {"", Align::kRight}, {""}});
  const auto add = [&](const std::string& what, uint64_t bytes) {
    table.Add({what, FormatSize(bytes), Bar(bytes, total.value_or(known), kBarWidth)});
  };
  if (oom.has_allocator) {
    add("Allocated", usage.allocated);
    if (usage.waiting != 0) add("Freed, but awaiting another stream", usage.waiting);
    add(oom.state && oom.state->largest_hole != 0
            ? absl::StrCat("Free cache (largest hole ", FormatSize(oom.state->largest_hole), ")")
            : "Free cache",
        usage.free_cache());
  }
  if (held > usage.reserved || !oom.has_allocator) {
    add(oom.has_allocator ? "Held outside the allocator" : "Held from the driver",
        held - usage.reserved);
  }
  if (total && *total > known) {
    add(failure.device_free ? "Context, code and other processes"
                            : "Context, other processes, and free",
        *total - known);
  }
  if (failure.device_free) add("Free on the GPU", *failure.device_free);
  if (total && *total >= known) table.Add({"Total", FormatSize(*total)});
  if (failure.limit && total && *failure.limit < *total) {
    table.Add({"The allocator's cap", FormatSize(*failure.limit)});
  }
  out.Heading(DescribeDevice(info, failure.device) + " when the request failed");
  table.Write(out);
}

void WriteList(const ProcessSummary& process, TextWriter& out) {
  const size_t count = process.ooms.size();
  out.Heading(absl::StrCat("All ", Counted(count, "OOM")));
  Table table({{"N", Align::kRight},
               {"After", Align::kRight},
               {"Request", Align::kRight},
               {"Free cache", Align::kRight},
               {"Max hole", Align::kRight},
               {"Caught"},
               {"At"}});
  for (size_t i = 0; i < count; ++i) {
    if (i == kListedAtEachEnd && count > 2 * kListedAtEachEnd) {
      table.Add({"..."});
      i = count - kListedAtEachEnd;
    }
    const OomSummary& oom = process.ooms[i];
    const Failure& failure = oom.failure;
    table.Add({FormatCount(oom.number),
               FormatDuration(failure.mark.time_ns - process.coverage.first_time_ns),
               FormatSize(failure.requested),
               oom.has_allocator ? FormatSize(failure.usage.free_cache()) : "-",
               oom.has_allocator && oom.state ? FormatSize(oom.state->largest_hole) : "-",
               !oom.caught ? "?" : (*oom.caught ? "yes" : "no"),
               oom.site.frame ? Place(*oom.site.frame) : "-"});
  }
  table.Write(out);
}

}  // namespace

void WriteOomSection(const ExplainReport& report, TextWriter& out) {
  const ProcessSummary& process = report.subject();
  const std::optional<size_t> index = report.explanation.verdict.oom;
  if (!index) return;
  const OomSummary& oom = process.ooms[*index];
  WriteRequest(oom, report, out);
  WriteAccount(oom, *process.info, out);
  if (oom.state) {
    out.Heading("Who held it");
    WriteHolders(oom.state->holders, *process.info, out);
  }
  if (process.ooms.size() > 1) WriteList(process, out);
}

}  // namespace vramshim
