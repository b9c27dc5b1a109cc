#include <sys/stat.h>

#include "absl/strings/str_cat.h"
#include "reader/analysis/units.h"
#include "reader/cli/verb.h"
#include "reader/output/pruning.h"
#include "shim/system/settings.h"

namespace vramshim {
namespace {

absl::StatusOr<uint64_t> MaxTotal(const Arguments& arguments) {
  if (const auto given = arguments.Size("--max-total")) return *given;
  const std::string_view setting = shim::TextOf(vramshim::setting::Named("VRAMSHIM_MAX_TOTAL"));
  // To the recorder, 0 means no limit. Only the flag may ask to remove all that can go.
  if (const uint64_t size = ParseSize(setting).value_or(0); size != 0) return size;
  return absl::InvalidArgumentError(absl::StrCat(
      "VRAMSHIM_MAX_TOTAL is '", setting, "', which is no limit to prune to. Give --max-total."));
}

void AddJob(void* pruning, const char* job, const recorder::JobSummary& summary,
            recorder::Fate fate) {
  static_cast<Pruning*>(pruning)->folders.back().jobs.push_back({job, summary, fate});
}

absl::Status RunPrune(Invocation& call) {
  Pruning pruning{.dry_run = call.arguments().Has("--dry-run")};
  ABSL_ASSIGN_OR_RETURN(pruning.max_total, MaxTotal(call.arguments()));
  for (const std::string& path : call.Paths()) {
    struct stat status{};
    if (stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode)) continue;
    return absl::NotFoundError(absl::StrCat(
        path, " does not exist as a folder. Give the folder that VRAMSHIM_DIR named."));
  }
  for (const std::string& path : call.Paths()) {
    pruning.folders.push_back({path});
    recorder::Prune(recorder::Path(path), {.max_total = pruning.max_total,
                                           .dry_run = pruning.dry_run,
                                           .report = AddJob,
                                           .context = &pruning});
    for (const Pruning::Job& job : pruning.folders.back().jobs) {
      if (job.fate == recorder::Fate::kNotRemovable) call.set_exit_status(1);
    }
  }
  call.wants_json() ? WritePruning(pruning, call.json()) : WritePruning(pruning, call.text());
  return absl::OkStatus();
}

}  // namespace

Verb PruneVerb() {
  return {.name = "prune",
          .summary = "Remove old recordings until the folder fits a size",
          .options =
              {{"--max-total", Takes::kSize, "SIZE",
                "What may remain; 0 removes all that can go (default: VRAMSHIM_MAX_TOTAL, or 10G)"},
               {"--dry-run", Takes::kNothing, "", "Only say what would be removed"}},
          .run = RunPrune,
          .operands = "[FOLDER...]",
          .details =
              "Healthy jobs go before failed ones, each oldest first. Running jobs, the newest "
              "failure and files that vramshim did not write always stay."};
}

}  // namespace vramshim
