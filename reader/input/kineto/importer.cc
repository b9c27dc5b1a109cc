#include "reader/input/kineto/importer.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "reader/input/import/symbol_copier.h"
#include "reader/input/kineto/events.h"

namespace vramshim::kineto {
namespace {

class TraceStream final : public ImportedStream {
 public:
  TraceStream(std::span<const Event> events, const Symbols& own_symbols, Symbols& symbols)
      : events_(events), copier_(own_symbols, symbols) {}

  double Progress() const override {
    return static_cast<double>(next_ + 1) / static_cast<double>(events_.size() + 1);
  }

 private:
  absl::Status Fill(std::vector<Event>& batch) override {
    for (; next_ < events_.size() && batch.size() < kBatchSize; ++next_) {
      Event& event = batch.emplace_back(events_[next_]);
      event.stack = copier_.CopyStack(event.stack);
      event.scope = copier_.CopyScope(event.scope);
    }
    return absl::OkStatus();
  }

  std::span<const Event> events_;
  SymbolCopier copier_;
  size_t next_ = 0;
};

class TraceSource final : public ImportedSource {
 public:
  explicit TraceSource(const std::string& path) : ImportedSource(path, "PyTorch profiler trace") {}

  absl::Status Read(ByteReader& reader) {
    ProcessInfo& info = mutable_info();
    if (absl::Status status = ReadTrace(reader, trace_, info); !status.ok()) return status;
    if (trace_.changes.empty() && trace_.gpu_work.empty()) {
      return absl::InvalidArgumentError(
          absl::StrCat(info.path,
                       " is a trace with no GPU memory events and no kernels. Give "
                       "torch.profiler.profile() profile_memory=True and the CUDA activity."));
    }
    made_ = MakeEvents(trace_);
    info.file_bytes = reader.file_bytes();
    info.events = made_.events.size();
    info.ooms = std::ranges::count(trace_.changes, true, &MemoryChange::failed);
    info.start_unix_ns = trace_.base_unix_ns + made_.first_time_ns;
    info.duration_ns = made_.events.back().time_ns;
    info.starts_late = made_.starts_late;
    info.totals_partial = !made_.has_totals;
    std::set<int> used;
    for (const Event& event : made_.events) used.insert(event.device);
    std::erase_if(info.device_facts,
                  [&](const auto& device) { return !used.contains(device.first); });
    DescribeLayers();
    return absl::OkStatus();
  }

  std::unique_ptr<EventStream> Open(Symbols& symbols) override {
    return std::make_unique<TraceStream>(made_.events, trace_.symbols, symbols);
  }

 private:
  void DescribeLayers() {
    SetMeasured("phases");
    SetNotMeasured("driver", "a profiler's trace sees only PyTorch's allocator");
    if (trace_.changes.empty()) {
      SetNotMeasured("allocator", "give the profiler profile_memory=True");
      return;
    }
    SetMeasured("allocator");
    SetNotMeasured("segments", "a profiler's trace has none, so fragmentation is unknown");
    const auto has_stack = [](const Range& range) {
      return range.kind == RangeKind::kPythonCall || range.call_stack != 0;
    };
    if (std::ranges::any_of(trace_.ranges, has_stack)) {
      SetMeasured("python_stacks");
    } else {
      SetNotMeasured("python_stacks", "give the profiler with_stack=True");
    }
    if (!made_.has_totals) {
      SetGap("totals", "this old trace has no totals, so what was held throughout is left out");
    }
    if (!made_.has_addresses) {
      SetGap("addresses",
             "this old trace has no addresses: those shown are made up, and each free is matched "
             "with the latest block of its size");
    }
  }

  Trace trace_;
  TraceEvents made_;
};

}  // namespace

bool Recognises(std::string_view head) {
  head = absl::StripLeadingAsciiWhitespace(absl::StripPrefix(head, "\xef\xbb\xbf"));
  const auto has = [&](std::string_view key) { return absl::StrContains(head, key); };
  if (head.starts_with('[')) return has(R"("ph")") && has(R"("ts")") && has(R"("pid")");
  return head.starts_with('{') && (has(R"("traceEvents")") || has(R"("deviceProperties")"));
}

absl::StatusOr<ImportedSources> Open(const std::string& path, const ImportOptions& options) {
  const auto reader = ByteReader::Open(path, options.on_progress);
  if (!reader.ok()) return reader.status();
  auto source = std::make_unique<TraceSource>(path);
  if (absl::Status status = source->Read(**reader); !status.ok()) return status;
  ImportedSources sources;
  sources.push_back(std::move(source));
  return sources;
}

}  // namespace vramshim::kineto
