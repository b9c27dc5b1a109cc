#include "reader/input/stormlog/record.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "reader/input/text/text_reader.h"
#include "reader/input/text/values.h"

namespace vramshim::stormlog {
namespace {

using format::kUnknown;

constexpr int64_t kNewestSchema = 4;

constexpr auto kNames = std::to_array<std::string_view>(
    {"schema_version", "session_id", "timestamp_ns", "event_type", "collector", "pid", "host",
     "job_id", "rank", "local_rank", "world_size", "device_id", "allocator_allocated_bytes",
     "allocator_reserved_bytes", "device_used_bytes", "device_free_bytes", "device_total_bytes",
     "metadata",
     // Before version 2, and in OOM bundles.
     "timestamp", "type", "backend", "memory_allocated", "memory_reserved", "memory_mb",
     "device_used", "device_free", "device_total",
     // From `gpumemprof monitor`.
     "allocated_memory", "reserved_memory", "max_memory_allocated"});

// A name that is looked up while compiling.
struct Field {
  consteval Field(const char* name)  // NOLINT(google-explicit-constructor)
      : index(std::ranges::find(kNames, name) - kNames.begin()) {
    static_cast<void>(kNames.at(index));
  }
  size_t index;
};

// Reads on after a bad value, and keeps the first complaint.
class Values {
 public:
  explicit Values(std::span<const std::string_view> values) : values_(values) {}

  // Of the first of these that the record has.
  template <typename... Fields>
  std::string_view Text(Field field, Fields... others) {
    latest_ = field.index;
    if constexpr (sizeof...(others) != 0) {
      if (values_[latest_].empty()) return Text(others...);
    }
    return values_[latest_];
  }

  template <typename... Fields>
  std::optional<int64_t> Whole(Field field, Fields... others) {
    const std::string_view value = Text(field, others...);
    if (text::IsMissing(value)) return std::nullopt;
    const std::optional<int64_t> number = text::ParseWhole(value);
    if (!number) Refuse("a whole number with all its digits");
    return number;
  }

  template <typename... Fields>
  uint64_t Bytes(Field field, Fields... others) {
    const std::optional<int64_t> count = Whole(field, others...);
    return count ? Checked(text::ToBytes(static_cast<double>(*count), 1)) : kUnknown;
  }

  uint64_t Mebibytes(Field field) {
    const std::string_view value = Text(field);
    if (text::IsMissing(value)) return kUnknown;
    return Checked(text::ToBytes(value, 1 << 20));
  }

  // About the latest field that was read.
  void Refuse(std::string_view expected) {
    if (!status_.ok()) return;
    status_ = absl::InvalidArgumentError(
        absl::StrCat(text::Quoted(values_[latest_]), " as ", kNames[latest_], ", where ", expected,
                     " belongs. Use the file as Stormlog wrote it."));
  }
  const absl::Status& status() const { return status_; }

 private:
  uint64_t Checked(std::optional<uint64_t> bytes) {
    if (!bytes) Refuse("a size");
    return bytes.value_or(kUnknown);
  }

  std::span<const std::string_view> values_;
  size_t latest_ = 0;
  absl::Status status_;
};

Identity IdentityOf(Values& values) {
  const auto name = [&](Field field) {
    const std::string_view value = values.Text(field);
    return text::IsMissing(value) ? std::string_view() : value;
  };
  const auto count = [&](Field field) {
    const std::optional<int64_t> number = values.Whole(field);
    return number >= 0 && number <= INT32_MAX ? number : std::nullopt;
  };
  return {name("session_id"), name("host"),        name("job_id"),     count("pid"),
          count("rank"),      count("local_rank"), count("world_size")};
}

int64_t TimeOf(Values& values) {
  std::optional<int64_t> time = values.Whole("timestamp_ns");
  if (!time && !values.Text("timestamp", Field("timestamp_ns")).empty()) {
    const std::string_view value = values.Text("timestamp", Field("timestamp_ns"));
    time = text::ParseUnixSeconds(value);
    if (const auto date = time ? std::nullopt : text::ParseTimestamp(value);
        date && date->day_first == date->month_first) {
      time = date->day_first;
    }
  }
  if (time < 0 || time > kLatestNs) values.Refuse("a time since 1970");
  return time.value_or(0);
}

}  // namespace

std::span<const std::string_view> FieldNames() { return kNames; }

absl::StatusOr<Record> ReadRecord(std::span<const std::string_view> row) {
  Values values(row);
  if (const auto version = values.Whole("schema_version"); version > kNewestSchema) {
    return absl::InvalidArgumentError(
        absl::StrCat("version ", *version, " of Stormlog's schema, and the newest known is ",
                     kNewestSchema, ". Update vramshim."));
  }
  Record record{
      .unix_ns = TimeOf(values),
      .type = values.Text("event_type", Field("type")),
      .collector = values.Text("collector", Field("backend")),
      .identity = IdentityOf(values),
      .device = values.Whole("device_id"),
  };
  if (record.device >= format::kHostDevice) values.Refuse("a GPU's index");
  record.is_tracked = !record.type.empty() && record.collector != "vramshim";
  if (record.type.empty()) record.type = "sample";
  record.counters = {
      .allocated = values.Bytes("allocator_allocated_bytes", Field("memory_allocated"),
                                Field("allocated_memory")),
      .reserved = values.Bytes("allocator_reserved_bytes", Field("memory_reserved"),
                               Field("reserved_memory")),
      .peak = values.Bytes("max_memory_allocated"),
      .used = values.Bytes("device_used_bytes", Field("device_used")),
      .free = values.Bytes("device_free_bytes", Field("device_free")),
      .total = values.Bytes("device_total_bytes", Field("device_total")),
  };
  if (record.counters.allocated == kUnknown) {
    record.counters.allocated = values.Mebibytes("memory_mb");
  }
  record.metadata = values.Text("metadata");
  if (!values.status().ok()) return values.status();
  return record;
}

absl::StatusOr<Identity> ReadIdentity(std::span<const std::string_view> row) {
  Values values(row);
  const Identity identity = IdentityOf(values);
  if (!values.status().ok()) return values.status();
  return identity;
}

std::string PythonToJson(std::string_view repr) {
  std::string json;
  char quote = 0;
  for (size_t at = 0; at < repr.size(); ++at) {
    const char c = repr[at];
    const std::string_view rest = repr.substr(at);
    if (quote == 0 && rest.starts_with("None")) {
      json += "null";
      at += 3;
    } else if (quote == 0 && (c == '\'' || c == '"')) {
      quote = c;
      json += '"';
    } else if (quote == 0) {
      json += absl::ascii_tolower(c);  // True and False.
    } else if (c == quote) {
      quote = 0;
      json += '"';
    } else if (c == '\\') {
      const std::string_view escape = rest.substr(0, 2);
      json += escape == "\\'" ? "'" : escape == "\\x" ? "\\u00" : escape;
      ++at;
    } else {
      json += c == '"' ? "\\\"" : rest.substr(0, 1);
    }
  }
  return json;
}

}  // namespace vramshim::stormlog
