#include "reader/input/stormlog/importer.h"

#include <algorithm>
#include <filesystem>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "reader/input/secrets/masking.h"
#include "reader/input/stormlog/files.h"
#include "reader/input/text/values.h"
#include "recorder/fact_names.h"
#include "recorder/size.h"

namespace vramshim::stormlog {
namespace {

namespace fs = std::filesystem;

enum class Folder : uint8_t { kNone, kSink, kOomBundle, kDiagnoseBundle };

Folder DescribedBy(std::string_view manifest) {
  if (text::HasJsonKeys(manifest, {"format"}) &&
      absl::StrContains(manifest, "\"stormlog.append_only_telemetry_sink\"")) {
    return Folder::kSink;
  }
  if (text::HasJsonKeys(manifest, {"bundle_name", "reason", "files"})) return Folder::kOomBundle;
  if (text::HasJsonKeys(manifest, {"command_line", "risk_detected", "files"})) {
    return Folder::kDiagnoseBundle;
  }
  return Folder::kNone;
}

// The file of that name, packed or not. Empty if there is none.
std::string Member(const fs::path& folder, std::string_view name) {
  for (const std::string_view suffix : {"", ".gz", ".zst"}) {
    const fs::path path = folder / absl::StrCat(name, suffix);
    if (std::error_code ignored; fs::is_regular_file(path, ignored)) return path;
  }
  return "";
}

std::vector<std::string> SegmentsIn(const fs::path& folder) {
  std::vector<std::string> segments;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    if (entry->path().filename().string().starts_with("segment-")) {
      segments.push_back(entry->path());
    }
  }
  std::ranges::sort(segments);
  return segments;
}

// A diagnose bundle names its device only in its command: --device 1, or --device /GPU:1.
// The host is -1.
std::optional<int64_t> DeviceInCommand(std::string_view command) {
  constexpr std::string_view kOption = "--device";
  const size_t found = command.rfind(kOption);
  if (found == command.npos) return std::nullopt;
  std::string_view value = command.substr(std::min(found + kOption.size() + 1, command.size()));
  value = value.substr(0, value.find(' '));
  if (absl::StrContainsIgnoreCase(value, "cpu")) return -1;
  const std::optional<int64_t> index = text::ParseWhole(value.substr(value.rfind(':') + 1));
  return index >= 0 && index < format::kHostDevice ? index : std::nullopt;
}

std::string HeadOf(const std::string& path) {
  return text::DecodeHead(ReadHead(path).value_or(""));
}

// A file that is not there leaves the fields empty.
absl::Status ReadObject(const std::string& path, text::JsonFields& fields) {
  if (path.empty()) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const std::string json, text::ReadSmallFile(path));
  if (fields.Parse(json)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      path, " is ", fields.error(), ". Name the files of events beside it to read only those."));
}

class FolderReader {
 public:
  FolderReader(const std::string& folder, const ImportOptions& options)
      : folder_(folder), options_(options), sessions_(folder) {}

  absl::StatusOr<ImportedSources> Run() {
    const std::string manifest = Member(folder_, "manifest.json");
    const Folder kind = DescribedBy(HeadOf(manifest));
    ABSL_RETURN_IF_ERROR(ReadObject(manifest, manifest_));
    ABSL_RETURN_IF_ERROR(kind == Folder::kSink        ? ReadSink()
                         : kind == Folder::kOomBundle ? ReadOomBundle()
                                                      : ReadDiagnoseBundle());
    ImportedSources sources = sessions_.Finish();
    const std::string snapshot = Member(folder_, "cuda_allocator_snapshot.pickle");
    for (const auto& source : sources) {
      if (source->info().events == 0) {
        source->SetGap("no_samples", "Stormlog wrote no sample of this run");
      }
      if (!snapshot.empty()) {
        source->SetGap("snapshot", absl::StrCat("for blocks and their stacks, read ", snapshot));
      }
    }
    return sources;
  }

 private:
  absl::StatusOr<Session*> AddSession(std::string_view json, bool status_is_current) {
    text::JsonFields fields(FieldNames());
    text::JsonFields more = {"status", "started_at_ns"};
    fields.Parse(json);
    more.Parse(json);
    const absl::StatusOr<Identity> identity = ReadIdentity(fields.values());
    absl::StatusOr<Session*> session =
        identity.ok() ? sessions_.Find(*identity) : identity.status();
    if (!session.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat(folder_.string(), " has, in its manifest, ", session.status().message()));
    }
    if (status_is_current) (*session)->set_status(more["status"]);
    if (const auto start = text::ParseWhole(more["started_at_ns"]); start > 0) {
      (*session)->source().mutable_info().start_unix_ns = start;
    }
    return session;
  }

  // The manifest's list of segments is wrong after a kill, and when ranks share the folder.
  absl::Status ReadSink() {
    for (const std::string& session : text::JsonItems(manifest_["sessions"])) {
      ABSL_RETURN_IF_ERROR(AddSession(session, true).status());
    }
    const std::vector<std::string> segments = SegmentsIn(folder_);
    for (size_t i = 0; i < segments.size(); ++i) {
      const auto on_progress = [&](double part) {
        if (!options_.on_progress) return;
        options_.on_progress((static_cast<double>(i) + part) /
                             static_cast<double>(segments.size()));
      };
      ABSL_RETURN_IF_ERROR(ReadEvents(segments[i], on_progress, {}, sessions_));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Session*> ReadBundle(std::string_view events, const Record& like) {
    ABSL_ASSIGN_OR_RETURN(Session * session, AddSession(manifest_["session"], false));
    sessions_.SendAllTo(session);
    const std::string path = Member(folder_, events);
    if (path.empty()) {
      session->source().AddDamage({folder_, absl::StrCat(events, " is missing")});
    } else {
      ABSL_RETURN_IF_ERROR(ReadEvents(path, options_.on_progress, like, sessions_));
    }
    return session;
  }

  absl::Status ReadOomBundle() {
    ABSL_ASSIGN_OR_RETURN(Session * session, ReadBundle("events.json", {}));
    text::JsonFields metadata = {"exception_message"};
    ABSL_RETURN_IF_ERROR(ReadObject(Member(folder_, "metadata.json"), metadata));
    constexpr std::string_view kLead = "Tried to allocate ";
    std::string_view message = metadata["exception_message"];
    const size_t lead = message.find(kLead);
    if (lead == message.npos) return absl::OkStatus();
    message.remove_prefix(lead + kLead.size());
    const size_t end = message.find_first_of("Bb");
    if (const auto size = ParseSize(message.substr(0, end + 1)); size > 0) {
      session->source().SetLastOomSize(*size);
      session->source().SetGap("oom_size",
                               "the failed request's size is rounded, as in the message");
    }
    return absl::OkStatus();
  }

  absl::Status ReadDiagnoseBundle() {
    text::JsonFields summary = {"backend",    "allocated_bytes", "reserved_bytes",
                                "peak_bytes", "total_bytes",     "num_ooms"};
    ABSL_RETURN_IF_ERROR(ReadObject(Member(folder_, "diagnostic_summary.json"), summary));
    const auto bytes = [&](std::string_view name) {
      return text::ToBytes(summary[name], 1).value_or(format::kUnknown);
    };
    // Only the source tells whose counters these are, and so which of them are copies.
    text::JsonFields about = {"source", "ended_at_ns"};
    about.Parse(manifest_["session"]);
    const std::string collector =
        absl::StrCat(summary["backend"], " ",
                     absl::StrReplaceAll(about["source"], {{"tfmemprof", "tensorflow"}}));
    Record like{.collector = collector, .device = DeviceInCommand(manifest_["command_line"])};
    if (bytes("total_bytes") != 0) like.counters.total = bytes("total_bytes");
    ABSL_ASSIGN_OR_RETURN(Session * session, ReadBundle("telemetry_timeline.json", like));
    PolledSource& source = session->source();
    source.mutable_info().facts[std::string(fact::kCommand)] =
        MaskUnquotedCommand(manifest_["command_line"]);
    if (const auto ooms = text::ParseWhole(summary["num_ooms"]); ooms > 0) {
      source.SetGap("ooms", absl::StrCat("the allocator's count of OOMs was ", *ooms,
                                         ", and the bundle does not say when they came"));
    }
    // The summary is taken last. Without a GPU it is all zeros.
    const std::optional<int64_t> end = text::ParseWhole(about["ended_at_ns"]);
    const bool has_peak = bytes("peak_bytes") != 0 && bytes("peak_bytes") != format::kUnknown;
    const bool has_gpu = like.counters.total != format::kUnknown || has_peak;
    if (end <= 0 || !has_gpu || like.device == -1) return absl::OkStatus();
    like.unix_ns = std::min(end.value_or(0), kLatestNs);
    like.counters.allocated = bytes("allocated_bytes");
    like.counters.reserved = bytes("reserved_bytes");
    like.counters.peak = bytes("peak_bytes");
    return session->Add(like);
  }

  fs::path folder_;
  const ImportOptions& options_;
  text::JsonFields manifest_ = {"sessions", "session", "command_line"};
  Sessions sessions_;
};

absl::StatusOr<ImportedSources> ReadFileOrFolder(const std::string& path,
                                                 const ImportOptions& options) {
  if (RecognisesFolder(path)) return FolderReader(path, options).Run();
  if (DescribedBy(HeadOf(path)) != Folder::kNone) {
    return absl::InvalidArgumentError(absl::StrCat(
        path, " is only the manifest of a Stormlog sink or bundle. Name the folder instead."));
  }
  Sessions sessions(path);
  ABSL_RETURN_IF_ERROR(ReadEvents(path, options.on_progress, {}, sessions));
  return sessions.Finish();
}

}  // namespace

bool RecognisesFile(std::string_view head) {
  const std::string decoded = text::DecodeHead(head);
  return HoldsEvents(decoded) || DescribedBy(decoded) != Folder::kNone;
}

bool RecognisesFolder(const std::string& folder) {
  return DescribedBy(HeadOf(Member(folder, "manifest.json"))) != Folder::kNone;
}

std::vector<std::string> FilesIn(const std::string& folder) {
  std::vector<std::string> files = SegmentsIn(folder);
  for (const std::string_view name :
       {"manifest.json", "events.json", "metadata.json", "environment.json", "report.json",
        "diagnostic_summary.json", "telemetry_timeline.json", "cuda_allocator_snapshot.pickle"}) {
    if (std::string file = Member(folder, name); !file.empty()) files.push_back(std::move(file));
  }
  return files;
}

absl::StatusOr<ImportedSources> Open(const std::string& path, const ImportOptions& options) {
  ABSL_ASSIGN_OR_RETURN(ImportedSources sources, ReadFileOrFolder(path, options));
  if (sources.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, " is from Stormlog, but holds no events. Track for longer."));
  }
  return sources;
}

}  // namespace vramshim::stormlog
