#include "reader/input/kineto/importer.h"

#include <algorithm>
#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "reader/input/kineto/events.h"

namespace vramshim::kineto {
namespace {

class TraceSource final : public ImportedSource {
 public:
  using ImportedSource::ImportedSource;

  absl::Status Read(ByteReader& reader) {
    ProcessInfo& info = mutable_info();
    ABSL_RETURN_IF_ERROR(ReadTrace(reader, trace_, info));
    if (trace_.changes.empty() && trace_.gpu_work.empty()) {
      return absl::InvalidArgumentError(
          absl::StrCat(info.path,
                       " is a trace with no GPU memory events and no kernels. Give "
                       "torch.profiler.profile() profile_memory=True and the CUDA activity."));
    }
    made_ = MakeEvents(trace_);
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
    const auto make = [this](size_t index) { return made_.events[index]; };
    return std::make_unique<ListStream<decltype(make)>>(made_.events.size(), make, trace_.symbols,
                                                        symbols);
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
  return OpenOneProcess<TraceSource>(path, "PyTorch profiler trace", options, &TraceSource::Read);
}

}  // namespace vramshim::kineto
