#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "reader/analysis/process/process.h"
#include "reader/analysis/program/packages.h"
#include "reader/bundle/archive.h"
#include "reader/bundle/import_copy.h"
#include "reader/bundle/manifest.h"
#include "reader/bundle/recording_copy.h"
#include "reader/bundle/redactor.h"
#include "reader/cli/verb.h"
#include "reader/input/bundle/layout.h"
#include "reader/input/bundle/redaction.h"
#include "reader/input/scratch_folder.h"
#include "reader/output/exports/torch_snapshot.h"
#include "reader/output/reports/explain/explain.h"
#include "recorder/files.h"

namespace vramshim {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kDefaultMaxSnapshots = 20;
// About as many as PyTorch's viewer can draw.
constexpr uint64_t kMaxTraceEvents = 200'000;

absl::Status WriteFile(const std::string& name,
                       absl::FunctionRef<absl::Status(std::ostream&)> fill) {
  std::ofstream file(name, std::ios::binary);
  if (!file) return CannotWriteScratch();
  ABSL_RETURN_IF_ERROR(fill(file));
  file.close();
  return file ? absl::OkStatus() : CannotWriteScratch();
}

absl::Status WriteJsonFile(const std::string& name, absl::FunctionRef<void(JsonWriter&)> fill) {
  return WriteFile(name, [&](std::ostream& out) {
    JsonWriter json(out);
    fill(json);
    return absl::OkStatus();
  });
}

// For a verb that reads the copy, with what the user said of how to read it.
Arguments ArgumentsForCopy(const Invocation& call, CommandLine line = {}) {
  if (line.paths.empty()) line.paths.emplace_back(bundle::kRecording);
  Arguments arguments(std::move(line));
  for (const char* option : {"--device", "--user-code"})
    arguments.Set(option, call.arguments().All(option));
  return arguments;
}

absl::Status WriteVerbsOutput(const std::string& name, std::string_view verb_name,
                              Arguments arguments) {
  const Verb& verb = *FindVerb(verb_name);
  Destination destination;
  ABSL_RETURN_IF_ERROR(destination.Open(name, verb.format(arguments), true));
  Invocation call(std::move(arguments), destination);
  ABSL_RETURN_IF_ERROR(verb.run(call));
  return destination.Commit();
}

// Fills a scratch folder with what a bundle holds. The recording is copied first, and all else is
// made from the copy. So the parts agree even while the job runs, and none can know what redaction
// took out.
class Bundling {
 public:
  explicit Bundling(Invocation& call) : call_(call), on_copy_(ArgumentsForCopy(call), unused_) {}

  absl::Status Prepare(const Selection& selection) {
    scratch_ = ScratchFolder::Make();
    if (scratch_ == nullptr) return CannotWriteScratch();
    const Arguments& arguments = call_.arguments();
    if (arguments.Has("--redact") || arguments.Has("--redact-word")) {
      redactor_.emplace(selection.Members(), arguments.All("--redact-word"));
    }
    const std::string folder = absl::StrCat(scratch_->path(), "/", bundle::kRecording);
    if (!recorder::MakeFolders(recorder::Path(folder), 0)) return CannotWriteScratch();
    std::vector<Source*> imported;
    for (size_t index = 0; index < selection.processes.size(); ++index) {
      if (IsImported(selection.processes[index]->info())) {
        imported.push_back(selection.processes[index]);
        continue;
      }
      call_.progress().Show(
          "Copying", static_cast<double>(index) / static_cast<double>(selection.processes.size()));
      ABSL_RETURN_IF_ERROR(bundle::CopyRecording(selection.processes[index]->info(), index,
                                                 redactor_ ? &*redactor_ : nullptr, folder));
    }
    if (!imported.empty() && redactor_) {
      return Misuse(imported.front()->info().path,
                    " is another tool's file, which cannot be redacted. Leave out --redact.");
    }
    ABSL_RETURN_IF_ERROR(
        bundle::CopyImports(imported, arguments.Text("--columns").value_or(""), folder));
    const bool was_redacted = std::ranges::any_of(
        selection.Members(), [](auto* info) { return bundle::IsRedacted(*info); });
    is_redacted_ = was_redacted || redactor_;
    std::map<std::string, std::string> packages;
    if (!was_redacted) {
      for (const auto& [name, version] : ListPackages(call_.Read(*selection.processes.front()))) {
        packages.emplace(redactor_ ? redactor_->Apply(name) : name,
                         redactor_ ? redactor_->Apply(version) : version);
      }
    }
    call_.progress().Clear();

    // From inside, so that the reports name the bundle's files and not the scratch folder's.
    const int home = open(".", O_PATH | O_CLOEXEC);
    const absl::Cleanup go_back = [&] {
      [[maybe_unused]] const int result = fchdir(home);
      close(home);
    };
    if (chdir(scratch_->path().c_str()) != 0) return CannotWriteScratch();
    return Derive(packages);
  }

  // These need Prepare. The name is "vramshim-JOB".
  const bundle::Manifest& manifest() const { return *manifest_; }

  std::string Name() const {
    shim::Text name(bundle::kTopPrefix);
    shim::AppendFileName(name, explanation_.job);
    return std::string(name.view());
  }

  absl::Status Write(std::ostream& out) const {
    std::vector<std::string> files = {std::string(bundle::kManifest)};
    for (const auto& [name, size] : manifest_->files) files.push_back(name);
    return bundle::WriteArchive(scratch_->path(), files, Name(), out);
  }

 private:
  absl::Status Derive(const std::map<std::string, std::string>& packages) {
    ABSL_ASSIGN_OR_RETURN(const Selection copies, on_copy_.SelectJob());
    ABSL_ASSIGN_OR_RETURN(explanation_, on_copy_.ExplainJob(copies));
    manifest_.emplace(bundle::Manifest{explanation_, is_redacted_, packages});

    ABSL_RETURN_IF_ERROR(AddSummaries());
    const CommandLine as_json{.values = {{"--json", {""}}}};
    ABSL_RETURN_IF_ERROR(WriteVerbsOutput("info.json", "info", ArgumentsForCopy(call_, as_json)));
    const CommandLine as_table{.values = {{"--format", {"csv"}}, {"--table", {"timeline"}}}};
    ABSL_RETURN_IF_ERROR(
        WriteVerbsOutput("timeline.csv", "export", ArgumentsForCopy(call_, as_table)));
    ABSL_RETURN_IF_ERROR(AddSnapshots(copies));
    on_copy_.progress().Clear();

    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(".")) {
      if (!entry.is_regular_file()) continue;
      manifest_->files.emplace_back(entry.path().lexically_normal(), entry.file_size());
    }
    std::ranges::sort(manifest_->files);
    return WriteJsonFile(std::string(bundle::kManifest),
                         [&](JsonWriter& json) { WriteManifest(*manifest_, std::nullopt, json); });
  }

  absl::Status AddSummaries() {
    ABSL_RETURN_IF_ERROR(WriteFile("summary.txt", [&](std::ostream& out) {
      TextWriter writer(out, false);
      const auto command_for = std::bind_front(&Invocation::CommandFor, &on_copy_);
      WriteExplanation({explanation_, on_copy_.sites(), command_for}, writer);
      return absl::OkStatus();
    }));
    return WriteJsonFile("summary.json", [&](JsonWriter& json) {
      WriteExplanation(explanation_, on_copy_.sites(), json);
    });
  }

  // Of too many OOMs, the last and the first of each process go first, then the next from each end.
  absl::Status AddSnapshots(const Selection& copies) {
    struct Candidate {
      size_t distance;  // From the nearer end of its process's list.
      size_t entry;
      const ProcessSummary* process;
      const OomSummary* oom;
    };
    std::vector<Candidate> candidates;
    for (const ProcessSummary& process : explanation_.processes) {
      for (size_t index = 0; index < process.ooms.size(); ++index) {
        const size_t distance = std::min((2 * index) + 1, 2 * (process.ooms.size() - 1 - index));
        if (!IsPolled(*process.info)) {
          candidates.push_back({distance, manifest_->ooms.size(), &process, &process.ooms[index]});
        }
        manifest_->ooms.push_back({process.info, process.ooms[index].number});
      }
    }
    std::ranges::stable_sort(candidates, {}, &Candidate::distance);
    candidates.resize(std::min<uint64_t>(
        candidates.size(),
        call_.arguments().Number("--max-snapshots").value_or(kDefaultMaxSnapshots)));
    if (!candidates.empty() && !recorder::MakeFolders(recorder::Path("snapshots"), 0)) {
      return CannotWriteScratch();
    }
    for (const auto& [distance, entry, process, oom] : candidates) {
      Source* const source = *std::ranges::find(copies.processes, process->info,
                                                [](const Source* each) { return &each->info(); });
      ABSL_RETURN_IF_ERROR(AddSnapshot(*source, *process, *oom, manifest_->ooms[entry]));
    }
    return absl::OkStatus();
  }

  absl::Status AddSnapshot(Source& source, const ProcessSummary& process, const OomSummary& oom,
                           bundle::Manifest::Oom& entry) {
    const ProcessInfo& info = source.info();
    const std::string stem =
        absl::StrCat("snapshots/", fs::path(info.path).filename().string(),
                     info.rank ? absl::StrCat("-rank", *info.rank) : "", "-oom", oom.number);
    if (!oom.has_allocator) {
      // PyTorch's format has no place for the driver's allocations.
      entry.file = stem + ".txt";
      const CommandLine line{{{"--at", {absl::StrCat("oom:", oom.number)}}}, {info.path}};
      return WriteVerbsOutput(*entry.file, "top", ArgumentsForCopy(call_, line));
    }
    entry.file = stem + ".pickle";
    const Mark& mark = oom.failure.mark;
    HistoryFilter filter{.until = mark.position};
    if (mark.position > kMaxTraceEvents) {
      const int64_t begin = process.coverage.full_detail_from.value_or(Mark{}).time_ns;
      const double share =
          static_cast<double>(kMaxTraceEvents) / static_cast<double>(mark.position);
      const auto span = static_cast<int64_t>(static_cast<double>(mark.time_ns - begin) * share);
      filter.elapsed_ns = {mark.time_ns - process.coverage.first_time_ns - span, INT64_MAX};
      entry.has_whole_trace = false;
    }
    return WriteFile(*entry.file, [&](std::ostream& out) {
      return WriteTorchSnapshot(on_copy_.Read(source), filter, on_copy_.sites(), out).status();
    });
  }

  Invocation& call_;
  std::unique_ptr<ScratchFolder> scratch_;
  std::optional<bundle::Redactor> redactor_;
  bool is_redacted_ = false;  // Now, or when the input was bundled.
  Destination unused_;
  Invocation on_copy_;
  Explanation explanation_;
  std::optional<bundle::Manifest> manifest_;
};

// An earlier bundle may hold what the recording has since lost.
std::string UnusedName(const std::string& stem) {
  std::string name = stem + ".tar.gz";
  for (int number = 2; faccessat(AT_FDCWD, name.c_str(), F_OK, AT_SYMLINK_NOFOLLOW) == 0;
       ++number) {
    name = absl::StrCat(stem, "-", number, ".tar.gz");
  }
  return name;
}

absl::Status RunDiagnose(Invocation& call) {
  const std::optional<std::string> given = call.arguments().Text("--output");
  const bool to_stdout = given && call.destination().Shares(STDOUT_FILENO);
  if (given && call.writes_to_terminal()) {
    return Misuse("A bundle is not text. Name a file with -o.");
  }
  ABSL_ASSIGN_OR_RETURN(const Selection selection, call.SelectJob());
  Bundling bundling(call);
  ABSL_RETURN_IF_ERROR(bundling.Prepare(selection));

  const std::string path = given ? *given : UnusedName(bundling.Name());
  Destination named_by_us;
  if (!given) {
    ABSL_RETURN_IF_ERROR(named_by_us.Open(path, kBundleFormat));
  }
  std::ostream& out = given ? call.out() : named_by_us.stream();
  ABSL_RETURN_IF_ERROR(bundling.Write(out));
  ABSL_RETURN_IF_ERROR(named_by_us.Commit());
  if (bundle::ShowsMemoryRisk(bundling.manifest().explanation)) call.set_exit_status(2);

  // A failure to write -o is reported as this returns.
  if (call.arguments().Has("--quiet") || to_stdout || (given && !out.flush()))
    return absl::OkStatus();
  if (call.wants_json()) {
    JsonWriter json(std::cout);
    WriteManifest(bundling.manifest(), path, json);
  } else {
    TextWriter text(std::cout, false);
    WriteManifest(bundling.manifest(), path, text);
  }
  return absl::OkStatus();
}

}  // namespace

Verb DiagnoseVerb() {
  return {
      .name = "diagnose",
      .summary = "Write one file to share, with the recording and its reports",
      .options = ReadingOptions(
          {{"--redact", Takes::kNothing, "", "Remove user names, hosts and home folders"},
           {"--redact-word", Takes::kText, "TEXT", "Remove those and this too; may be repeated"},
           {"--max-snapshots", Takes::kNumber, "N",
            "Of more OOMs than this, take the first and latest (default: 20)"},
           {"--quiet", Takes::kNothing, "", "Do not describe the bundle"}}),
      .run = RunDiagnose,
      .details =
          "The bundle goes to -o, or else to vramshim-JOB.tar.gz. tar opens it, and so do "
          "the verbs that read a recording. The exit status is 2 if it shows an OOM or another "
          "memory risk.",
      .format = [](const Arguments& arguments) {
        return std::string(arguments.Has("--output") ? kBundleFormat : "");
      }};
}

}  // namespace vramshim
