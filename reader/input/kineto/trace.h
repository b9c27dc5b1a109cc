// The parts of a profiler's trace that bear on GPU memory and time, in the file's order.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "reader/input/import/byte_reader.h"
#include "reader/input/source.h"

namespace vramshim::kineto {

inline constexpr uint64_t kMaxTraceBytes = uint64_t{4000} << 20;  // simdjson stops at 4 GiB.
inline constexpr size_t kMaxValueBytes = size_t{16} << 20;

enum class RangeKind : uint8_t { kOperator, kAnnotation, kPythonCall };

// Times count from Trace::base_unix_ns. Names are in the trace's own Symbols.
struct Range {
  int64_t begin_ns;
  int64_t end_ns;
  uint32_t thread;
  RangeKind kind;
  StringId name;
  StringId call_stack;  // Of an operator in an old trace: "file(line): function;...".
  int64_t external_id;
};

struct MemoryChange {
  int64_t time_ns;
  uint32_t thread;
  uint8_t device;
  bool failed;
  int64_t bytes;  // Negative for a free.
  // Old traces have none of these. The totals are those after the change.
  std::optional<uint64_t> address;
  std::optional<uint64_t> allocated;
  std::optional<uint64_t> reserved;
};

// A call of the CUDA runtime or driver.
struct Launch {
  int64_t time_ns;
  uint32_t thread;
  int64_t correlation;
};

// A kernel, a copy or a fill.
struct GpuWork {
  int64_t time_ns;
  int64_t duration_ns;
  uint8_t device;
  int64_t correlation;
  int64_t external_id;
};

struct Trace {
  Symbols symbols;
  int64_t base_unix_ns = 0;
  std::vector<Range> ranges;
  std::vector<MemoryChange> changes;
  std::vector<Launch> launches;
  std::vector<GpuWork> gpu_work;
};

// Also fills in what the file says about the process. An error names the file.
absl::Status ReadTrace(ByteReader& reader, Trace& trace, ProcessInfo& info);

}  // namespace vramshim::kineto
