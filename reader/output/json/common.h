// The parts that the JSON of many verbs shares.
#pragma once

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "reader/analysis/moments/holders.h"
#include "reader/analysis/moments/moment.h"
#include "reader/analysis/verdict/finding.h"
#include "reader/output/json/writer.h"

namespace vramshim {

// A whole document: an object with "schema" and then the fields that `body` writes.
void WriteDocument(JsonWriter& json, JsonWriter::Body body);

std::string_view BasisKey(Basis basis);
std::string_view SeverityKey(Severity severity);

// These write a value.
void WriteFrame(const std::optional<CodeFrame>& frame, JsonWriter& json);
void WriteStack(const std::vector<CodeFrame>& frames, JsonWriter& json);
void WriteHolders(const Holders& holders, const Sites* sites_for_stacks, JsonWriter& json);
void WriteDamage(const std::vector<Damage>& damage, JsonWriter& json);

// These add fields to the object under way.
void AddProcessName(const ProcessInfo& info, JsonWriter& json);  // job, pid, rank
void AddRankAndPid(const ProcessInfo& info, JsonWriter& json);
void AddEnding(const ProcessInfo& info, JsonWriter& json);  // ending, exit_code, signal
// role, which in backward tells the parts of a stack apart
void AddRole(const CodeFrame& frame, JsonWriter& json);
// lost_events, exact, trimmed, full_detail_from, caveats
void AddCoverage(const ProcessInfo& info, const Coverage& coverage, JsonWriter& json);
void AddMark(const Mark& mark, const Coverage& coverage,
             JsonWriter& json);  // seconds, steps_completed
// allocated_bytes, reserved_bytes, waiting_bytes, free_cache_bytes
void AddAllocatorUsage(const Usage& usage, bool has_allocator, JsonWriter& json,
                       bool has_reserved = true);
// The process, the moment, the coverage and "devices", where `add(i)` adds to state.devices[i].
void AddState(const ProcessInfo& info, const StateAtMoment& state, JsonWriter& json,
              absl::FunctionRef<void(size_t)> add);

inline std::optional<uint64_t> If(bool known, uint64_t value) {
  return known ? std::optional(value) : std::nullopt;
}
inline std::optional<std::string_view> IfAny(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional(text);
}
inline double Seconds(int64_t ns) { return static_cast<double>(ns) / 1e9; }

}  // namespace vramshim
