#include "reader/input/kineto/trace.h"

#include <simdjson.h>

#include <algorithm>
#include <cmath>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "recorder/fact_names.h"

namespace vramshim::kineto {
namespace {

using Json = simdjson::ondemand::value;
using simdjson::ondemand::json_type;

constexpr int64_t kCudaDevice = 1;
constexpr int64_t kHipDevice = 6;
constexpr int64_t kMaxBytes = int64_t{1} << 48;
constexpr int64_t kMaxTimeNs = int64_t{1} << 61;
constexpr int64_t kNsPerUs = 1000;

// A value of an unexpected type counts as absent. Broken JSON throws a simdjson_error.
std::string_view Text(Json value) {
  return value.type() == json_type::string ? value.get_string(true).value() : std::string_view();
}

std::string_view ShortText(Json value) { return Text(value).substr(0, format::kMaxText); }

// Ids are numbers in some traces and strings in others.
std::string_view Token(Json value) {
  return value.type() == json_type::number ? absl::StripAsciiWhitespace(value.raw_json_token())
                                           : Text(value);
}

template <typename Integer = int64_t>
std::optional<Integer> IntegerOf(Json value) {
  Integer number = 0;
  // A script that filters a trace may write 512.0.
  return absl::SimpleAtoi(absl::StripSuffix(Token(value), ".0"), &number) ? std::optional(number)
                                                                          : std::nullopt;
}

// From microseconds. A double would lose the fraction of a Unix time.
std::optional<int64_t> Nanoseconds(Json value) {
  const std::string_view token = Token(value);
  const size_t point = std::min(token.find('.'), token.size());
  int64_t whole = 0;
  double rest = 0;
  const bool plain = token.find_first_of("eE") == token.npos;
  if (plain ? !absl::SimpleAtoi(token.substr(0, point), &whole) ||
                  (point != token.size() && !absl::SimpleAtod(token.substr(point), &rest))
            : !absl::SimpleAtod(token, &rest)) {
    return std::nullopt;
  }
  const double total = static_cast<double>(whole) + rest;
  if (!(total >= 0 && total < static_cast<double>(kMaxTimeNs) / kNsPerUs)) return std::nullopt;
  return (whole * kNsPerUs) + std::llround(rest * kNsPerUs);
}

template <typename Visit>
void ForEachField(Json value, Visit visit) {
  if (value.type() != json_type::object) return;
  for (simdjson::ondemand::field field : value.get_object()) {
    visit(field.escaped_key(), field.value());
  }
}

template <typename Visit>
void ForEachItem(Json value, Visit visit) {
  if (value.type() != json_type::array) return;
  for (auto item : value.get_array()) visit(item.value());
}

bool IsDevice(std::optional<int64_t> index) {
  return index && *index >= 0 && *index < format::kHostDevice;
}

struct RawEvent {
  std::string_view phase, category, name, thread, call_stack;
  std::optional<int64_t> time_ns, duration_ns, pid;
  std::optional<int64_t> device_type, device, bytes, correlation, external_id;
  std::optional<uint64_t> address, allocated, reserved;
};

void ReadArguments(Json arguments, RawEvent& event) {
  ForEachField(arguments, [&](std::string_view key, Json value) {
    if (key == "External id" || key == "external id") event.external_id = IntegerOf(value);
    if (key == "correlation") event.correlation = IntegerOf(value);
    if (key == "Device Id" || key == "device") event.device = IntegerOf(value);
    if (key == "Device Type") event.device_type = IntegerOf(value);
    if (key == "Bytes") event.bytes = IntegerOf(value);
    if (key == "Addr") event.address = IntegerOf<uint64_t>(value);
    if (key == "Total Allocated") event.allocated = IntegerOf<uint64_t>(value);
    if (key == "Total Reserved") event.reserved = IntegerOf<uint64_t>(value);
    if (key == "Call stack") event.call_stack = Text(value);
  });
}

RawEvent ReadEvent(Json object) {
  RawEvent event;
  ForEachField(object, [&](std::string_view key, Json value) {
    if (key == "ph") event.phase = Text(value);
    if (key == "cat") event.category = Text(value);
    if (key == "name") event.name = Text(value);
    if (key == "pid") event.pid = IntegerOf(value);
    if (key == "tid") event.thread = Token(value);
    if (key == "ts") event.time_ns = Nanoseconds(value);
    if (key == "dur") event.duration_ns = Nanoseconds(value);
    if (key == "args") ReadArguments(value, event);
  });
  return event;
}

bool IsOneOf(std::string_view category, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names,
                             [&](auto name) { return absl::EqualsIgnoreCase(category, name); });
}

std::optional<RangeKind> RangeKindOf(const RawEvent& event) {
  if (event.category == "user_annotation") return RangeKind::kAnnotation;
  if (event.category == "python_function") return RangeKind::kPythonCall;
  if (event.category != "cpu_op" && event.category != "Operator") return std::nullopt;
  // Old traces list annotations among the operators. PyTorch's own have this sign.
  return absl::StrContains(event.name, '#') ? RangeKind::kAnnotation : RangeKind::kOperator;
}

class TraceReader {
 public:
  TraceReader(Trace& trace, ProcessInfo& info) : trace_(trace), info_(info) {}

  void Read(Json root) {
    if (root.type() == json_type::array) return AddEvents(root);
    ForEachField(root, [&](std::string_view key, Json value) {
      if (key == "traceEvents") AddEvents(value);
      if (key == "deviceProperties") ForEachItem(value, [&](Json device) { AddDevice(device); });
      if (key == "distributedInfo") ReadRanks(value);
      if (key == "host_name") info_.facts[std::string(fact::kHost)] = ShortText(value);
      if (key == "baseTimeNanoseconds") {
        trace_.base_unix_ns = std::clamp<int64_t>(IntegerOf(value).value_or(0), 0, kMaxTimeNs);
      }
    });
  }

 private:
  void AddEvents(Json events) {
    ForEachItem(events, [&](Json object) {
      const RawEvent event = ReadEvent(object);
      if (!event.time_ns) return;
      if (event.name == "[memory]" || event.name == "[OutOfMemory]") {
        AddChange(event, *event.time_ns);
      } else if (event.phase == "X") {
        AddSpan(event, *event.time_ns, event.duration_ns.value_or(0));
      }
    });
  }

  void AddChange(const RawEvent& event, int64_t time_ns) {
    if (event.device_type != kCudaDevice && event.device_type != kHipDevice) return;
    const int64_t bytes = event.bytes.value_or(kMaxBytes);
    if (!IsDevice(event.device) || bytes <= -kMaxBytes || bytes >= kMaxBytes) {
      ++info_.lost_events;
      return;
    }
    if (!info_.pid) info_.pid = event.pid;
    if (bytes == 0) return;
    trace_.changes.push_back(
        {time_ns, ThreadOf(event), static_cast<uint8_t>(event.device.value_or(0)),
         event.name != "[memory]", bytes, event.address, event.allocated, event.reserved});
  }

  void AddSpan(const RawEvent& event, int64_t time_ns, int64_t duration_ns) {
    if (const std::optional<RangeKind> kind = RangeKindOf(event)) {
      if (!info_.pid) info_.pid = event.pid;
      trace_.ranges.push_back({time_ns, time_ns + duration_ns, ThreadOf(event), *kind,
                               trace_.symbols.Intern(event.name),
                               trace_.symbols.Intern(event.call_stack),
                               event.external_id.value_or(0)});
    } else if (IsOneOf(event.category, {"cuda_runtime", "cuda_driver", "runtime"})) {
      if (event.correlation)
        trace_.launches.push_back({time_ns, ThreadOf(event), *event.correlation});
    } else if (IsOneOf(event.category,
                       {"kernel", "gpu_memcpy", "gpu_memset", "memcpy", "memset"})) {
      const std::optional<int64_t> device = event.device ? event.device : event.pid;
      if (!IsDevice(device)) return;
      trace_.gpu_work.push_back({time_ns, duration_ns, static_cast<uint8_t>(device.value_or(0)),
                                 event.correlation.value_or(0), event.external_id.value_or(0)});
    }
  }

  uint32_t ThreadOf(const RawEvent& event) {
    int64_t number = 0;
    return absl::SimpleAtoi(event.thread, &number) ? number : trace_.symbols.Intern(event.thread);
  }

  void AddDevice(Json device) {
    std::optional<int64_t> index;
    Facts facts;
    ForEachField(device, [&](std::string_view key, Json value) {
      if (key == "id") index = IntegerOf(value);
      if (key == "name") facts[std::string(fact::kDeviceName)] = ShortText(value);
      if (key == "totalGlobalMem") facts[std::string(fact::kDeviceBytes)] = Token(value);
    });
    if (IsDevice(index)) info_.device_facts[static_cast<int>(index.value_or(0))] = std::move(facts);
  }

  void ReadRanks(Json object) {
    ForEachField(object, [&](std::string_view key, Json value) {
      if (key != "rank" && key != "world_size") return;
      if (const auto number = IntegerOf<int>(value); number >= 0 && number <= kMaxRanks) {
        (key == "rank" ? info_.rank : info_.world_size) = number;
      }
    });
  }

  static constexpr int kMaxRanks = 1 << 20;

  Trace& trace_;
  ProcessInfo& info_;
};

absl::Status TooLarge(const ByteReader& reader) {
  return absl::ResourceExhaustedError(absl::StrCat(reader.path(), " holds more than the limit of ",
                                                   kMaxTraceBytes >> 20,
                                                   " MiB for a trace. Profile fewer steps."));
}

// Just past the last quote from `from` on that begins or ends a string.
std::optional<size_t> AfterLastQuote(std::string_view text, size_t from) {
  for (size_t end = text.size(), at = 0;
       (at = text.substr(from, end - from).rfind('"')) != text.npos; end = from + at) {
    const size_t before_backslashes = text.substr(0, from + at).find_last_not_of('\\') + 1;
    if ((from + at - before_backslashes) % 2 == 0) return from + at + 1;
  }
  return std::nullopt;
}

// Stops at a value that is too long, before it has taken much memory.
absl::StatusOr<std::string> ReadWhole(ByteReader& reader) {
  constexpr size_t kStepBytes = size_t{64} << 10;
  const size_t known_size = reader.is_packed() ? 0 : reader.file_bytes();
  if (known_size > kMaxTraceBytes) return TooLarge(reader);
  std::string text;
  for (size_t value_start = 0; text.size() <= kMaxTraceBytes;) {
    const size_t before = text.size();
    // Room for all of it is asked for only once its beginning has proved sound.
    if (before == 2 * kMaxValueBytes) text.reserve(known_size + kStepBytes);
    text.resize(before + kStepBytes);
    ABSL_ASSIGN_OR_RETURN(const size_t got, reader.Read(std::span(text).subspan(before)));
    text.resize(before + got);
    if (got == 0) return text;
    value_start = AfterLastQuote(text, before).value_or(value_start);
    if (text.size() - value_start > kMaxValueBytes) {
      return absl::ResourceExhaustedError(absl::StrCat(
          reader.path(), " has, at byte ", value_start,
          ", a string or other value that is longer than the limit of ", kMaxValueBytes >> 20,
          " MiB. Leave it out of the trace, or look for a quote that is not closed."));
    }
  }
  return TooLarge(reader);
}

// The profiler writes names as they are, even where that makes the JSON invalid.
void MendText(std::string& text, bool invalid_utf8) {
  for (char& c : text) {
    if (absl::ascii_iscntrl(c)) c = ' ';
    if (invalid_utf8 && !absl::ascii_isascii(c)) c = '?';
  }
}

}  // namespace

absl::Status ReadTrace(ByteReader& reader, Trace& trace, ProcessInfo& info) {
  ABSL_ASSIGN_OR_RETURN(std::string text, ReadWhole(reader));
  if (text.starts_with("\xef\xbb\xbf")) text.replace(0, 3, "   ");  // A byte-order mark.
  text.reserve(text.size() + simdjson::SIMDJSON_PADDING);
  simdjson::ondemand::parser parser;
  simdjson::ondemand::document document;
  simdjson::error_code error = parser.iterate(text, text.capacity()).get(document);
  if (error == simdjson::UTF8_ERROR || error == simdjson::UNESCAPED_CHARS) {
    MendText(text, !simdjson::validate_utf8(text));
    error = parser.iterate(text, text.capacity()).get(document);
  }
  try {
    if (error == simdjson::SUCCESS) TraceReader(trace, info).Read(document.get_value());
  } catch (const simdjson::simdjson_error& thrown) {
    error = thrown.error();
  }
  if (error == simdjson::SUCCESS) return absl::OkStatus();
  if (error == simdjson::MEMALLOC) {
    return absl::ResourceExhaustedError(absl::StrCat(
        reader.path(), " is a trace of ", text.size() >> 20,
        " MiB, and there is not enough host memory to parse it. Read it where a process may map "
        "seven times that, or profile fewer steps."));
  }
  if (reader.cut_short() || error == simdjson::UNCLOSED_STRING ||
      error == simdjson::INCOMPLETE_ARRAY_OR_OBJECT) {
    return absl::DataLossError(absl::StrCat(reader.path(),
                                            " ends early, as if its export or its copy was "
                                            "interrupted. A trace can only be read whole."));
  }
  return absl::InvalidArgumentError(absl::StrCat(
      reader.path(), " is not valid JSON, so export it again. ", simdjson::error_message(error)));
}

}  // namespace vramshim::kineto
