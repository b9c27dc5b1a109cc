#include "reader/input/vramwatch/importer.h"

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "reader/input/import/polled_source.h"
#include "reader/input/text/json.h"
#include "reader/input/text/values.h"
#include "recorder/fact_names.h"

namespace vramshim::vramwatch {
namespace {

using format::Kind;
using format::kUnknown;

// The file does not say which GPU it watched.
constexpr uint8_t kDevice = 0;

// Its breakdown into parameters, gradients, activations and optimizer state is not read, nor is
// its free memory: they are other counters under those names.
class FileReader {
 public:
  FileReader(ByteReader& bytes, PolledSource& source) : file_(bytes), source_(source) {}

  absl::Status Run() {
    while (true) {
      ABSL_ASSIGN_OR_RETURN(const bool more, records_.Next(record_));
      if (!more) break;
      ABSL_RETURN_IF_ERROR(record_["__meta__"] == "true" ? ReadHeader() : ReadEvent());
      ABSL_RETURN_IF_ERROR(source_.CheckLimit());
    }
    ProcessInfo& info = source_.mutable_info();
    if (records_.cut_short()) source_.NoteCutShort();
    if (std::string skipped = records_.DescribeSkipped(); !skipped.empty()) {
      source_.AddDamage({info.path, std::move(skipped)});
    }
    source_.SetDeviceBytes(kDevice, total_);
    source_.Finish("vramwatch");
    source_.SetNotMeasured("ooms", "vramwatch does not see failed requests");
    if (!has_memory_) source_.SetNotMeasured("allocator", "vramwatch wrote no memory figures");
    if (!has_header_) {
      source_.SetGap("unsaved",
                     "the run was killed or is still going, since save() has not written the "
                     "header. Its last events may be missing");
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<uint64_t> Bytes(std::string_view name) const {
    const std::string_view value = record_[name];
    if (text::IsMissing(value)) return kUnknown;
    if (const auto bytes = text::ToBytes(value, kMegabyte)) return *bytes;
    return records_.Error(absl::StrCat(text::Quoted(value), " as ", name, ", which is no size."));
  }

  absl::Status ReadHeader() {
    has_header_ = true;
    ProcessInfo& info = source_.mutable_info();
    const auto copy = [&](std::string_view field, Facts& facts, std::string_view name) {
      if (!record_[field].empty()) facts[std::string(name)] = record_[field];
    };
    copy("hostname", info.facts, fact::kHost);
    copy("torch_version", info.facts, absl::StrCat(fact::kVersion, "torch"));
    copy("cuda_version", info.facts, absl::StrCat(fact::kVersion, "cuda"));
    copy("vramwatch_version", info.facts, absl::StrCat(fact::kVersion, "vramwatch"));
    if (!record_["gpu_name"].empty()) {
      copy("gpu_name", info.device_facts[kDevice], fact::kDeviceName);
    }
    ABSL_ASSIGN_OR_RETURN(total_, Bytes("total_vram_mb"));
    return absl::OkStatus();
  }

  // "forward_start" opens a phase, "forward" ends it, and "step" ends a step.
  absl::Status ReadEvent() {
    const std::optional<int64_t> time = text::ParseUnixSeconds(record_["ts"]);
    if (!time) {
      return records_.Error(
          absl::StrCat(text::Quoted(record_["ts"]), " as ts, where seconds since 1970 belong."));
    }
    std::string_view phase = record_["phase"];
    const bool ends_step = phase == "step";
    const bool starts = absl::ConsumeSuffix(&phase, "_start");
    const bool is_phase = !ends_step && !phase.empty() && phase != "sample";
    const PolledSource::Place place{*time, kDevice, is_phase ? source_.InternPhase(0, phase) : 0};
    if (is_phase && (starts || open_phase_ != place.scope)) {
      source_.AddEdge(place, Kind::kScopeEnter);
    }
    ABSL_RETURN_IF_ERROR(ReadMemory(place));
    if (is_phase && !starts) source_.AddEdge(place, Kind::kScopeExit);
    if (is_phase) open_phase_ = starts ? place.scope : 0;
    if (!ends_step) return absl::OkStatus();
    // Other events repeat these from the step before. A loss of NaN is worth keeping.
    for (const std::string_view name : {"loss", "epoch"}) {
      double value = 0;
      if (absl::SimpleAtod(record_[name], &value)) source_.AddValue(place, name, value);
    }
    source_.AddEdge(place, Kind::kStepEnd);
    return absl::OkStatus();
  }

  absl::Status ReadMemory(const PolledSource::Place& place) {
    ABSL_ASSIGN_OR_RETURN(const uint64_t allocated, Bytes("allocated_mb"));
    ABSL_ASSIGN_OR_RETURN(const uint64_t reserved, Bytes("reserved_mb"));
    ABSL_ASSIGN_OR_RETURN(const uint64_t peak, Bytes("peak_mb"));
    if (total_ == kUnknown) {
      ABSL_ASSIGN_OR_RETURN(total_, Bytes("total_vram_mb"));
    }
    if (allocated == kUnknown && reserved == kUnknown) return absl::OkStatus();
    has_memory_ = true;
    source_.AddAllocator(place, allocated, reserved, peak);
    return absl::OkStatus();
  }

  text::TextReader file_;
  text::JsonRecords records_{file_, {}};
  text::JsonFields record_ = {
      "__meta__",      "gpu_name",          "hostname",    "torch_version", "cuda_version",
      "total_vram_mb", "vramwatch_version", "ts",          "phase",         "loss",
      "epoch",         "allocated_mb",      "reserved_mb", "peak_mb"};
  PolledSource& source_;
  ScopeId open_phase_ = 0;
  uint64_t total_ = kUnknown;
  bool has_header_ = false;
  bool has_memory_ = false;
};

}  // namespace

bool Recognises(std::string_view head) {
  const std::string decoded = text::DecodeHead(head);
  return text::HasJsonKeys(decoded, {"__meta__", "total_vram_mb"}) ||
         text::HasJsonKeys(decoded, {"phase", "ts", "allocated_mb"});
}

absl::StatusOr<ImportedSources> Open(const std::string& path, const ImportOptions& options) {
  return OpenOneProcess<PolledSource>(path, "vramwatch", options, [](auto& source, auto& bytes) {
    return FileReader(bytes, source).Run();
  });
}

}  // namespace vramshim::vramwatch
