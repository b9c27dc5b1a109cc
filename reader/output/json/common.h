// The parts that the JSON of many verbs shares.
#pragma once

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "reader/analysis/moments/account.h"
#include "reader/analysis/moments/holders.h"
#include "reader/analysis/moments/moment.h"
#include "reader/analysis/process/process.h"
#include "reader/analysis/program/category.h"
#include "reader/analysis/program/label.h"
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
void WriteLabel(const Label& label, JsonWriter& json);
void WriteCategories(const CategoryBytes& categories, JsonWriter& json);
void WriteAccount(const Account& account, JsonWriter& json);

// These add fields to the object under way.
// id, selector, user, array_task, attempts. `member` is any of its processes.
void AddJobName(std::string_view selector, const ProcessInfo& member, size_t attempts,
                JsonWriter& json);
void AddProcessName(const ProcessInfo& info, JsonWriter& json);  // job, pid, rank
void AddRankAndPid(const ProcessInfo& info, JsonWriter& json);
// holders, with the stack of each if `sites` is given
void AddHolders(const Holders& holders, JsonWriter& json, const Sites* sites = nullptr);
void AddSite(const Site& site, JsonWriter& json);                // site, library_frame
void AddDevice(const DeviceIdentity& device, JsonWriter& json);  // index, name, uuid, total_bytes
void AddEnding(const ProcessInfo& info, JsonWriter& json);       // ending, exit_code, signal
// role, which in backward tells the parts of a stack apart
void AddRole(const CodeFrame& frame, JsonWriter& json);
// lost_events, exact, trimmed, full_detail_from, caveats
void AddCoverage(const ProcessInfo& info, const Coverage& coverage, JsonWriter& json);
void AddMark(const Mark& mark, const Coverage& coverage,
             JsonWriter& json);  // seconds, steps_completed
// allocated_bytes, reserved_bytes, waiting_bytes, free_cache_bytes
void AddAllocatorUsage(const Usage& usage, bool has_allocator, JsonWriter& json,
                       bool has_reserved = true);

// A whole document with the process, the moment, the coverage and "devices", where `add(i)` adds
// to state.devices[i].
void WriteState(const ProcessInfo& info, const StateAtMoment& state, JsonWriter& json,
                absl::FunctionRef<void(size_t)> add);

inline std::optional<uint64_t> If(bool known, uint64_t value) {
  return known ? std::optional(value) : std::nullopt;
}
inline std::optional<std::string_view> IfAny(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional(text);
}
inline std::optional<uint64_t> IfGpu(int device) {
  return If(device < format::kHostDevice, device);
}
inline double Seconds(int64_t ns) { return static_cast<double>(ns) / 1e9; }
inline std::optional<double> Seconds(std::optional<int64_t> ns) {
  return ns ? std::optional(Seconds(*ns)) : std::nullopt;
}

}  // namespace vramshim
