#include "reader/output/json/common.h"

#include <algorithm>

#include "reader/analysis/process/process.h"

namespace vramshim {
namespace {

constexpr int kSchema = 1;
constexpr std::string_view kEndings[] = {"running", "exited", "killed", "unknown"};

void AddFrame(const CodeFrame& frame, JsonWriter& json) {
  json.Field("file", frame.file);
  json.Field("line", If(frame.line != 0, frame.line));
  json.Field("function", IfAny(frame.function));
  if (frame.role != FrameRole::kNative) return;
  json.Field("module", frame.module);
  json.Field("build_id", IfAny(frame.build_id));
  json.Field("address", frame.address);
  json.Field("inlined", frame.is_inlined);
}

}  // namespace

void WriteDocument(JsonWriter& json, JsonWriter::Body body) {
  json.Object([&] {
    json.Field("schema", kSchema);
    body();
  });
}

std::string_view BasisKey(Basis basis) {
  constexpr std::string_view kKeys[] = {"blocks", "counters", "driver", "samples"};
  return kKeys[static_cast<size_t>(basis)];
}

std::string_view SeverityKey(Severity severity) {
  constexpr std::string_view kKeys[] = {"info", "warning", "critical"};
  return kKeys[static_cast<size_t>(severity)];
}

void WriteFrame(const std::optional<CodeFrame>& frame, JsonWriter& json) {
  json.OneLine([&] { frame ? json.Object([&] { AddFrame(*frame, json); }) : json.Null(); });
}

void WriteStack(const std::vector<CodeFrame>& frames, JsonWriter& json) {
  json.Array([&] {
    for (const CodeFrame& frame : frames) {
      const auto fields = [&] {
        AddFrame(frame, json);
        AddRole(frame, json);
      };
      json.OneLine([&] { json.Object(fields); });
    }
  });
}

void WriteHolders(const Holders& holders, const Sites* sites_for_stacks, JsonWriter& json) {
  if (!holders.measured) return json.Null();
  json.Array([&] {
    for (const Holder& holder : holders.largest) {
      json.Object([&] {
        json.Field("bytes", holder.bytes);
        json.Field("count", holder.count);
        json.Field("backward_bytes", holder.backward_bytes);
        WriteFrame(holder.site.frame, json.Key("site"));
        WriteFrame(holder.site.library, json.Key("library_frame"));
        if (sites_for_stacks == nullptr) return;
        WriteStack(sites_for_stacks->Frames(holder.stack), json.Key("stack"));
      });
    }
  });
}

void WriteDamage(const std::vector<Damage>& damage, JsonWriter& json) {
  json.Array([&] {
    for (const Damage& each : damage) {
      json.Object([&] {
        json.Field("path", each.path);
        json.Field("description", each.description);
      });
    }
  });
}

void AddProcessName(const ProcessInfo& info, JsonWriter& json) {
  json.Field("job", info.job);
  json.Field("pid", info.pid);
  json.Field("rank", info.rank);
}

void AddRankAndPid(const ProcessInfo& info, JsonWriter& json) {
  json.Field("rank", info.rank);
  json.Field("pid", info.pid);
}

void AddRole(const CodeFrame& frame, JsonWriter& json) {
  if (frame.role == FrameRole::kAutogradNode) json.Field("role", "autograd_node");
  if (frame.role == FrameRole::kForward) json.Field("role", "forward");
  if (frame.role == FrameRole::kBackwardCall) json.Field("role", "backward_call");
}

void AddEnding(const ProcessInfo& info, JsonWriter& json) {
  json.Field("ending", kEndings[static_cast<size_t>(info.ending)]);
  json.Field("exit_code", info.exit_code);
  json.Field("signal", info.signal);
}

void AddCoverage(const ProcessInfo& info, const Coverage& coverage, JsonWriter& json) {
  json.Field("lost_events", info.lost_events);
  json.Field("exact", coverage.exact);
  json.Field("trimmed", info.trimmed);
  json.Key("full_detail_from");
  if (coverage.full_detail_from) {
    json.Object([&] { AddMark(*coverage.full_detail_from, coverage, json); });
  } else {
    json.Null();
  }
  json.Objects("caveats", coverage.caveats, [&](const Caveat& caveat) {
    json.Field("kind", caveat.kind);
    json.Field("text", caveat.text);
  });
}

void AddMark(const Mark& mark, const Coverage& coverage, JsonWriter& json) {
  json.Field("seconds", Seconds(std::max<int64_t>(0, mark.time_ns - coverage.first_time_ns)));
  json.Field("steps_completed", mark.step);
}

void AddAllocatorUsage(const Usage& usage, bool has_allocator, JsonWriter& json,
                       bool has_reserved) {
  json.Field("allocated_bytes", If(has_allocator, usage.allocated));
  // Where blocks were recorded without their segments, what is reserved is unknown.
  has_reserved &= has_allocator && (usage.reserved != 0 || usage.allocated == 0);
  json.Field("reserved_bytes", If(has_reserved, usage.reserved));
  json.Field("waiting_bytes", If(has_allocator, usage.waiting));
  json.Field("free_cache_bytes", If(has_reserved, usage.free_cache()));
}

void AddState(const ProcessInfo& info, const StateAtMoment& state, JsonWriter& json,
              absl::FunctionRef<void(size_t)> add) {
  AddProcessName(info, json);
  json.Field("moment", state.name);
  json.Field("requested_bytes", state.failure ? IfKnown(state.failure->requested) : std::nullopt);
  Coverage coverage = state.coverage;
  coverage.exact = state.exact;
  AddCoverage(info, coverage, json);
  size_t index = 0;
  json.Objects("devices", state.devices, [&](const DeviceSnapshot& device) {
    json.Field("index", If(device.device < format::kHostDevice, device.device));
    AddMark(device.mark, coverage, json);
    AddAllocatorUsage(device.usage, device.has_allocator, json);
    json.Field("driver_bytes",
               If(LayerIsOn(info, "driver") || device.usage.driver != 0, device.usage.driver));
    json.Field("asleep_bytes", If(LayerIsOn(info, "driver"), device.asleep_bytes()));
    json.Field("sampled_bytes", If(device.basis == Basis::kSamples, device.usage.polled));
    add(index++);
  });
}

}  // namespace vramshim
