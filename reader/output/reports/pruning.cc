#include "reader/output/reports/pruning.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "reader/analysis/text/units.h"
#include "reader/output/json/common.h"
#include "reader/output/text/common.h"
#include "reader/output/text/table.h"

namespace vramshim {
namespace {

using recorder::Fate;

struct FateNames {
  std::string_view json;
  std::string_view text;
};

constexpr FateNames kFates[] = {{"removed", "removed"},
                                {"kept", "kept"},
                                {"kept_running", "kept: running"},
                                {"kept_newest_failure", "kept: newest failure"},
                                {"not_removable", "could not remove"},
                                {"kept_newest_oom", "kept: newest OOM"},
                                {"kept_first_cause", "kept: first cause"},
                                {"kept_may_be_suspended", "kept: suspended?"}};

FateNames NamesOf(Fate fate, bool dry_run) {
  if (dry_run && fate == Fate::kRemoved) return {"would_remove", "would remove"};
  return kFates[static_cast<size_t>(fate)];
}

std::string DescribeOutcome(const recorder::Run& run) {
  if (run.running || run.may_be_suspended) return "";
  return absl::StrReplaceAll(NameOf(run.outcome), {{"out_of_memory", "OOM"}, {"_oom", " OOM"}});
}

uint64_t Bytes(const Pruning::Folder& folder, bool removed) {
  uint64_t bytes = 0;
  for (const Pruning::Run& run : folder.runs) {
    if ((run.summary.fate == Fate::kRemoved) == removed) bytes += run.summary.bytes;
  }
  return bytes;
}

void WriteFolder(const Pruning& pruning, const Pruning::Folder& folder, TextWriter& out) {
  if (folder.runs.empty()) {
    return out.Heading(
        absl::StrCat(folder.path,
                     " holds no job's folder that can be read, so nothing was "
                     "removed. Give the folder as VRAMSHIM_DIR named it, with any %j."));
  }
  Table table({Left("Job"), Right("Last active"), Right("Size"), Right("Outcome"), Right("Fate")});
  for (const Pruning::Run& run : folder.runs) {
    table.Add({run.job, FormatDate(static_cast<int64_t>(run.summary.last_active_unix_ns)),
               FormatSize(run.summary.bytes), DescribeOutcome(run.summary),
               std::string(NamesOf(run.summary.fate, pruning.dry_run).text)},
              run.summary.fate == Fate::kNotRemovable ? Style::kRed : Style::kPlain);
  }
  out.Heading(folder.path);
  table.Write(out, 0);
  const uint64_t left = Bytes(folder, false);
  out.Heading(absl::StrCat(pruning.dry_run ? "Would remove " : "Removed ",
                           FormatSize(Bytes(folder, true)), ", leaving ", FormatSize(left),
                           left > pruning.max_total ? ", still over" : ", within", " the limit of ",
                           FormatSize(pruning.max_total), "."));
}

}  // namespace

void WritePruning(const Pruning& pruning, JsonWriter& json) {
  WriteDocument(json, [&] {
    json.Field("max_total_bytes", pruning.max_total);
    json.Field("dry_run", pruning.dry_run);
    json.Objects("folders", pruning.folders, [&](const Pruning::Folder& folder) {
      json.Field("path", folder.path);
      json.Field("removed_bytes", Bytes(folder, true));
      json.Field("remaining_bytes", Bytes(folder, false));
      json.Objects("jobs", folder.runs, [&](const Pruning::Run& run) {
        json.Field("name", run.job);
        json.Field("bytes", run.summary.bytes);
        json.Field("last_active_unix_ns", run.summary.last_active_unix_ns);
        json.Field("processes", run.summary.process_count);
        json.Field("failed", run.summary.outcome != recorder::Outcome::kHealthy);
        json.Field("outcome", NameOf(run.summary.outcome));
        json.Field("fate", NamesOf(run.summary.fate, pruning.dry_run).json);
      });
    });
  });
}

void WritePruning(const Pruning& pruning, TextWriter& out) {
  for (const Pruning::Folder& folder : pruning.folders) WriteFolder(pruning, folder, out);
}

}  // namespace vramshim
