#include "absl/strings/str_cat.h"
#include "reader/analysis/process/process.h"
#include "reader/analysis/text/units.h"
#include "reader/output/text/explain/explain.h"
#include "recorder/fact_names.h"

namespace vramshim {

void WriteWatchdogSection(const ExplainReport& report, TextWriter& out) {
  const Facts& facts = report.subject().info->facts;
  const std::optional<std::string> state = FindFact(facts, fact::kWatchdog);
  if (!state) return;
  const auto number = [&](std::string_view name) { return FindNumber(facts, name).value_or(0); };
  std::string text = "The watchdog was on, and never released the cache.";
  if (state != fact::kLayerOn) {
    text = absl::StrCat("The watchdog had no effect. ", *state);
  } else if (const uint64_t releases = number(fact::kWatchdogReleases); releases != 0) {
    text = absl::StrCat("The watchdog released PyTorch's free cache ", Counted(releases, "time"),
                        ", ", FormatSize(number(fact::kWatchdogReleasedBytes)),
                        " in all. `history --kind cache_release` shows when.");
  }
  out.Gap();
  out.Labelled("Cache", text);
}

}  // namespace vramshim
