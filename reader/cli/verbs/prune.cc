#include <sys/stat.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/folders.h"
#include "common/settings.h"
#include "reader/cli/verb.h"
#include "reader/output/reports/pruning.h"
#include "recorder/pruning.h"
#include "recorder/size.h"

namespace vramshim {
namespace {

absl::StatusOr<uint64_t> MaxTotal(const Arguments& arguments) {
  if (const auto given = arguments.Size("--max-total")) return *given;
  const std::string_view setting = shim::TextOf(vramshim::setting::Named("VRAMSHIM_MAX_TOTAL"));
  // To the recorder, 0 means no limit. Only the flag may ask to remove all that can go.
  if (const uint64_t size = ParseSize(setting).value_or(0); size != 0) return size;
  return Misuse("VRAMSHIM_MAX_TOTAL is '", setting,
                "', which is no limit to prune to. Give --max-total.");
}

// A folder as the user wrote it, and the pattern of the roots that it stands for.
struct PruneTarget {
  std::string path;
  std::string roots;
};

bool IsFolderToPrune(const char* path) {
  struct stat status{};
  return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool HoldsRuns(const std::string& roots) {
  recorder::Runs runs;
  return runs.List(recorder::JobFolders(roots), {}) && !runs.all().empty();
}

PruneTarget TargetOf(const std::string& path) {
  if (!IsFolderToPrune(path.c_str())) {
    return {path, absl::StrReplaceAll(path, {{"%j", recorder::kJobMark}, {"%%", "%"}})};
  }
  // It may be the folder above %j, which is what the other verbs take.
  const std::string configured(shim::RecordingRoot(".", recorder::kJobMark).view());
  std::error_code error;
  if (std::filesystem::equivalent(recorder::JobFolders(configured).top().view(), path, error) &&
      HoldsRuns(configured)) {
    return {path, configured};
  }
  return {path, HoldsRuns(path) ? path : absl::StrCat(path, "/", recorder::kJobMark)};
}

void AddRun(void* pruning, const char* job, const recorder::Run& run) {
  static_cast<Pruning*>(pruning)->folders.back().runs.push_back({job, run});
}

absl::Status RunPrune(Invocation& call) {
  Pruning pruning{.dry_run = call.arguments().Has("--dry-run")};
  ABSL_ASSIGN_OR_RETURN(pruning.max_total, MaxTotal(call.arguments()));
  std::vector<PruneTarget> targets;
  for (const std::string& path : call.Paths()) {
    targets.push_back(TargetOf(path));
    if (!path.empty() && IsFolderToPrune(recorder::JobFolders(targets.back().roots).top().c_str()))
      continue;
    return absl::NotFoundError(absl::StrCat(
        path, " does not exist as a folder. Give the folder that VRAMSHIM_DIR named."));
  }
  for (const PruneTarget& target : targets) {
    pruning.folders.push_back({target.path});
    recorder::Prune(recorder::JobFolders(target.roots), {.max_total = pruning.max_total,
                                                         .dry_run = pruning.dry_run,
                                                         .report = AddRun,
                                                         .context = &pruning});
    for (const Pruning::Run& run : pruning.folders.back().runs) {
      if (run.summary.fate == recorder::Fate::kNotRemovable) call.set_exit_status(1);
    }
  }
  return call.Report([&](auto& out) { WritePruning(pruning, out); });
}

}  // namespace

Verb PruneVerb() {
  return {
      .name = "prune",
      .summary = "Remove old recordings until the folder fits a size",
      .options =
          {{"--max-total", Takes::kSize, "SIZE",
            "What may remain; 0 removes all that can go (default: VRAMSHIM_MAX_TOTAL, or 10G)"},
           {"--dry-run", Takes::kNothing, "", "Only say what would be removed"}},
      .run = RunPrune,
      .operands = "[FOLDER...]",
      .details =
          "Healthy runs go first, then cancelled ones, then failed ones, each oldest first. What "
          "runs or may be suspended, the newest failure, the newest OOM and files that vramshim "
          "did not write always stay. FOLDER may have %j in it, as VRAMSHIM_DIR may."};
}

}  // namespace vramshim
