#include "reader/output/reports/verification.h"

#include "absl/strings/str_cat.h"
#include "reader/analysis/process/process.h"
#include "reader/analysis/process/source_limits.h"
#include "reader/analysis/text/units.h"
#include "reader/output/json/common.h"
#include "reader/output/text/common.h"

namespace vramshim {

void WriteVerification(const Verification& verification, JsonWriter& json) {
  WriteDocument(json, [&] {
    json.Field("intact", verification.intact());
    json.Objects("processes", verification.processes, [&](const VerifiedProcess& process) {
      AddProcessName(*process.info, json);
      json.Field("path", process.info->path);
      AddEnding(*process.info, json);
      json.Field("events", process.info->events);
      AddCoverage(*process.info, process.coverage, json);
      json.Field("self_checks", process.coverage.self_checks);
      WriteDamage(process.damage, json.Key("damage"));
    });
    WriteDamage(verification.unreadable, json.Key("unreadable"));
  });
}

void WriteVerification(const Verification& verification, TextWriter& out) {
  for (const VerifiedProcess& process : verification.processes) {
    const ProcessInfo& info = *process.info;
    const bool intact = process.damage.empty();
    out.Labelled(intact ? "Intact" : "DAMAGED", DescribeProcess(info),
                 intact ? Style::kPlain : Style::kRed);
    out.Labelled("", absl::StrCat(Counted(info.events, "event"),
                                  TellsEnding(info) ? "; it " + DescribeEnding(info) : "", "."));
    for (const Damage& damage : process.damage) {
      out.Labelled("", absl::StrCat(damage.path, ": ", damage.description));
    }
    for (const Caveat& caveat : process.coverage.caveats) {
      if (caveat.kind != "damage") out.Labelled("", caveat.text, Style::kYellow);
    }
  }
  for (const Damage& file : verification.unreadable) {
    out.Labelled("DAMAGED", absl::StrCat(file.path, " ", file.description), Style::kRed);
  }
  out.Heading(
      verification.intact()
          ? absl::StrCat("No damage in ", Counted(verification.processes.size(), "process"), ".")
          : "Damage was found. The other verbs still read all that is intact.");
}

}  // namespace vramshim
