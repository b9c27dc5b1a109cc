#include "reader/cli/bundling.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "reader/analysis/process/source_limits.h"
#include "reader/analysis/program/packages.h"
#include "reader/bundle/archive.h"
#include "reader/bundle/import_copy.h"
#include "reader/bundle/recording_copy.h"
#include "reader/cli/verb.h"
#include "reader/input/bundle/layout.h"
#include "reader/input/bundle/redaction.h"
#include "reader/output/exports/torch_snapshot.h"
#include "reader/output/json/explain.h"
#include "reader/output/text/explain/explain.h"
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

const Verb& VerbNamed(std::string_view name) {
  return *std::ranges::find(Verbs(), name, &Verb::name);
}

absl::StatusOr<Arguments> ParseFor(const Verb& verb, std::span<const std::string> words) {
  std::vector<Option> options = verb.options;
  options.push_back({"--json"});
  return Arguments::Parse(options, words);
}

}  // namespace

absl::Status Bundling::Prepare(const Selection& selection) {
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
    return absl::InvalidArgumentError(
        absl::StrCat(imported.front()->info().path,
                     " is another tool's file, which cannot be redacted. Leave out --redact."));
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

absl::Status Bundling::Derive(const std::map<std::string, std::string>& packages) {
  ABSL_ASSIGN_OR_RETURN(Arguments arguments, ParseFor(VerbNamed("explain"), WordsForCopy({})));
  on_copy_.emplace(std::move(arguments), unused_);
  ABSL_ASSIGN_OR_RETURN(const Selection copies, on_copy_->SelectJob());
  ABSL_ASSIGN_OR_RETURN(explanation_, on_copy_->ExplainJob(copies));
  manifest_.emplace(bundle::Manifest{explanation_, is_redacted_, packages});

  ABSL_RETURN_IF_ERROR(AddSummaries());
  ABSL_RETURN_IF_ERROR(AddVerbsOutput("info.json", {"info", "--json"}));
  ABSL_RETURN_IF_ERROR(
      AddVerbsOutput("timeline.csv", {"export", "--format=csv", "--table=timeline"}));
  ABSL_RETURN_IF_ERROR(AddSnapshots(copies));
  on_copy_->progress().Clear();

  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(".")) {
    if (!entry.is_regular_file()) continue;
    manifest_->files.emplace_back(entry.path().lexically_normal(), entry.file_size());
  }
  std::ranges::sort(manifest_->files);
  return WriteJsonFile(std::string(bundle::kManifest),
                       [&](JsonWriter& json) { WriteManifest(*manifest_, std::nullopt, json); });
}

absl::Status Bundling::AddSummaries() {
  ABSL_RETURN_IF_ERROR(WriteFile("summary.txt", [&](std::ostream& out) {
    TextWriter writer(out, false);
    const auto command_for = std::bind_front(&Invocation::CommandFor, &*on_copy_);
    WriteExplanation({explanation_, on_copy_->sites(), command_for}, writer);
    return absl::OkStatus();
  }));
  return WriteJsonFile("summary.json", [&](JsonWriter& json) {
    WriteExplanation(explanation_, on_copy_->sites(), json);
  });
}

absl::Status Bundling::AddSnapshots(const Selection& copies) {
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

absl::Status Bundling::AddSnapshot(Source& source, const ProcessSummary& process,
                                   const OomSummary& oom, bundle::Manifest::Oom& entry) {
  const ProcessInfo& info = source.info();
  const std::string stem =
      absl::StrCat("snapshots/", fs::path(info.path).filename().string(),
                   info.rank ? absl::StrCat("-rank", *info.rank) : "", "-oom", oom.number);
  if (!oom.has_allocator) {
    // PyTorch's format has no place for the driver's allocations.
    entry.file = stem + ".txt";
    return AddVerbsOutput(*entry.file, {"top", absl::StrCat("--at=oom:", oom.number), info.path});
  }
  entry.file = stem + ".pickle";
  const Mark& mark = oom.failure.mark;
  HistoryFilter filter{.until = mark.position};
  if (mark.position > kMaxTraceEvents) {
    const int64_t begin = process.coverage.full_detail_from.value_or(Mark{}).time_ns;
    const double share = static_cast<double>(kMaxTraceEvents) / static_cast<double>(mark.position);
    const auto span = static_cast<int64_t>(static_cast<double>(mark.time_ns - begin) * share);
    filter.elapsed_ns = {mark.time_ns - process.coverage.first_time_ns - span, INT64_MAX};
    entry.has_whole_trace = false;
  }
  return WriteFile(*entry.file, [&](std::ostream& out) {
    return WriteTorchSnapshot(on_copy_->Read(source), filter, on_copy_->sites(), out).status();
  });
}

std::vector<std::string> Bundling::WordsForCopy(std::vector<std::string> words) const {
  if (std::ranges::all_of(words, [](const std::string& word) { return word.starts_with('-'); })) {
    words.emplace_back(bundle::kRecording);
  }
  for (const std::string_view option : {"--device", "--user-code"}) {
    for (const std::string& value : call_.arguments().All(option)) {
      words.push_back(absl::StrCat(option, "=", value));
    }
  }
  return words;
}

absl::Status Bundling::AddVerbsOutput(const std::string& name,
                                      std::vector<std::string> words) const {
  const Verb& verb = VerbNamed(words.front());
  words.erase(words.begin());
  ABSL_ASSIGN_OR_RETURN(Arguments arguments, ParseFor(verb, WordsForCopy(std::move(words))));
  Destination destination;
  ABSL_RETURN_IF_ERROR(destination.Open(name, verb.format(arguments), true));
  Invocation call(std::move(arguments), destination);
  ABSL_RETURN_IF_ERROR(verb.run(call));
  return destination.Commit();
}

std::string Bundling::Name() const {
  shim::Text name(bundle::kTopPrefix);
  shim::AppendFileName(name, explanation_.job);
  return std::string(name.view());
}

absl::Status Bundling::Write(std::ostream& out) const {
  std::vector<std::string> files = {std::string(bundle::kManifest)};
  for (const auto& [name, size] : manifest_->files) files.push_back(name);
  return bundle::WriteArchive(scratch_->path(), files, Name(), out);
}

}  // namespace vramshim
