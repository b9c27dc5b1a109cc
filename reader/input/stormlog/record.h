// One telemetry event, from any version of Stormlog's schema and from JSON or CSV alike.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "recorder/format.h"

namespace vramshim::stormlog {

// Late enough for any run, and early enough for arithmetic.
inline constexpr int64_t kLatestNs = int64_t{7} * 1'000'000'000 * 1'000'000'000;

struct Identity {
  std::string_view session, host, job;
  std::optional<int64_t> pid, rank, local_rank, world_size;
};

struct Counters {
  uint64_t allocated = format::kUnknown;
  uint64_t reserved = format::kUnknown;
  uint64_t peak = format::kUnknown;
  uint64_t used = format::kUnknown;
  uint64_t free = format::kUnknown;
  uint64_t total = format::kUnknown;

  friend bool operator==(const Counters&, const Counters&) = default;
};

// Its text points into the values that it was read from.
struct Record {
  int64_t unix_ns = 0;
  std::string_view type = "sample";
  bool is_tracked = false;     // A tracker's event, and not a bare figure.
  std::string_view collector;  // Or else the backend.
  Identity identity;
  std::optional<int64_t> device;  // -1 for the host.
  Counters counters;
  std::string_view metadata;  // JSON, or Python's repr of a dict.
};

// Every name that a field has had.
std::span<const std::string_view> FieldNames();

// From values in the order of FieldNames(). An error's message continues "FILE has, on line N, ".
absl::StatusOr<Record> ReadRecord(std::span<const std::string_view> values);
// The same for a manifest's session, which has the same names.
absl::StatusOr<Identity> ReadIdentity(std::span<const std::string_view> values);

// Text that is JSON already stays as it is.
std::string PythonToJson(std::string_view repr);

}  // namespace vramshim::stormlog
