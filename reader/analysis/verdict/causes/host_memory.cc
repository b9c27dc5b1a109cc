#include "reader/analysis/verdict/causes/host_memory.h"
#include "reader/analysis/verdict/limits.h"

#include <csignal>

#include "absl/strings/str_cat.h"
#include "reader/analysis/process/circumstances.h"
#include "reader/analysis/text/units.h"

namespace vramshim {
namespace {

// Says who had the memory, and so what to try.
void BlameHolder(const Case& facts, Finding& finding) {
  const HostSummary& host = facts.process.host;
  const HostReading last = host.process ? host.process->last : HostReading{};
  const uint64_t resident = last.resident.value_or(0);
  const uint64_t children = host.process ? host.process->peak.children.value_or(0) : 0;
  finding.evidence.insert(finding.evidence.end(), {{"resident_bytes", last.resident},
                                                   {"children_bytes", last.children},
                                                   {"pinned_bytes", host.peak_pinned}});
  if (last.resident)
    absl::StrAppend(&finding.text, " This process had ", FormatSize(resident), ".");
  if (host.peak_pinned > (resident + children) / 3) {
    Blame blame;
    for (const Tally& tally : facts.evidence.tallies().all()) {
      if (tally.device == format::kHostDevice) blame.Add(tally.stack, tally.bytes);
    }
    if (blame.total() != 0) finding.site = blame.Largest(facts.sites).site;
    absl::StrAppend(&finding.text, " Up to ", FormatSize(host.peak_pinned), " was pinned.");
    finding.advice = "Pin or offload less, or ask for more host memory.";
  } else if (children > resident) {
    absl::StrAppend(&finding.text, " Its children had up to ", FormatSize(children), ".");
    finding.advice =
        "Ask for more host memory, or keep the DataLoader workers' data in flat arrays, which they "
        "share. Using fewer DataLoader workers changes the results if they draw random numbers.";
  } else {
    finding.advice = "Ask for more host memory (in Slurm, --mem), or keep less data on the host.";
  }
}

// The kill itself comes after the last sample, so these know more than samples do.
void AddWhatOthersSaw(const Circumstances& seen, bool was_killed, Claim& claim) {
  Finding& finding = claim.finding;
  std::string text;
  if (seen.oom_kills > 0U && (was_killed || (seen.cgroup_limit && !seen.was_stopped()))) {
    claim.headline =
        was_killed ? "the kernel killed the process" : "the kernel killed a process of the job";
    text = absl::StrCat(
        "vramshim-run saw the cgroup count ", Counted(*seen.oom_kills, "OOM kill"),
        seen.cgroup_limit ? ", at a limit of " + FormatSize(*seen.cgroup_limit) : "", ".");
    finding.evidence.emplace_back("witnessed_oom_kills", seen.oom_kills);
  } else if (seen.slurm_state == "OUT_OF_MEMORY") {
    claim.headline = "the job went over its memory limit in Slurm";
    text = "sacct gives its state as OUT_OF_MEMORY.";
  }
  if (!text.empty()) absl::StrAppend(&finding.text, finding.text.empty() ? "" : " ", text);
}

}  // namespace

std::optional<Claim> ClaimHostMemory(const Case& facts) {
  const ProcessInfo& info = facts.info();
  if (!EndedBadly(info)) return {};
  const HostSummary& host = facts.process.host;
  const Circumstances seen = CircumstancesOf(info);
  const bool was_killed = info.ending == Ending::kKilled &&
                          info.signal.value_or(SIGKILL) == SIGKILL && !seen.was_stopped();
  Claim claim{{.kind = FindingKind::kHostMemory, .severity = Severity::kCritical}};
  Finding& finding = claim.finding;
  if (host.cgroup) {
    const CgroupReading& last = host.cgroup->last;
    const std::optional<uint64_t> before = host.cgroup->first.oom_kills;
    // A cgroup with no limit is mostly other programs', and so are its kills.
    const bool killed_one = last.limit && before && last.oom_kills > before;
    const bool was_full =
        last.limit && last.needed() >= *last.limit - limits::kCgroupMargin.Of(*last.limit);
    if (killed_one || (was_killed && was_full && !(info.signal && seen.oom_kills == 0U))) {
      claim.headline = killed_one ? "the kernel killed a process at its cgroup's memory limit"
                                  : "the process was killed with its cgroup at its memory limit";
      finding.bytes = host.cgroup->peak.needed();
      finding.text = absl::StrCat("Samples saw the cgroup need ", FormatSize(*finding.bytes),
                                  " of its ", FormatSize(last.limit.value_or(0)), ".");
      finding.evidence = {{"limit_bytes", last.limit}, {"oom_kills", last.oom_kills}};
    }
  }
  if (claim.headline.empty() && was_killed && host.process) {
    const HostReading& last = host.process->last;
    if (last.available && last.total && *last.available < limits::kHostMargin.Of(*last.total)) {
      claim.headline = "the process was killed with the host's memory all but gone";
      finding.bytes = last.with_children();
      finding.text = absl::StrCat("At the last sample the host had ", FormatSize(*last.available),
                                  " left of ", FormatSize(*last.total), ".");
      finding.evidence = {{"available_bytes", last.available}, {"host_bytes", last.total}};
    }
  }
  AddWhatOthersSaw(seen, was_killed, claim);
  if (claim.headline.empty()) return {};
  BlameHolder(facts, finding);
  return claim;
}

Claim ClaimPinnedMemory(const Case& facts, const OomSummary& oom) {
  const std::string size = FormatSize(oom.failure.requested);
  Claim claim{{.kind = FindingKind::kHostMemory,
               .bytes = oom.failure.requested,
               .site = oom.site,
               .text = absl::StrCat("The driver could not pin ", size, " of host memory.")},
              absl::StrCat("there was no room to pin ", size, At(oom.site))};
  BlameHolder(facts, claim.finding);
  return claim;
}

}  // namespace vramshim
