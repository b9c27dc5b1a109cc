// The one stream of events that every kind of input becomes.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>

#include "absl/status/statusor.h"
#include "reader/input/symbols.h"
#include "recorder/record_kinds.h"

namespace vramshim {

// A record of record_kinds.h, other than a definition or a fact. Its stack, its scope and the
// fields that refer to definitions are ids in the stream's Symbols.
struct Event {
  uint64_t sequence = 0;  // Rises, with holes. Summaries have none.
  int64_t time_ns = 0;  // Since the process's start_unix_ns. Threads may be out of order by a bit.
  StackId stack = 0;
  ScopeId scope = 0;
  uint32_t step = 0;
  uint32_t thread = 0;
  format::Kind kind{};
  uint8_t device = format::kNoDevice;
  uint8_t flags = 0;
  StringId text = 0;
  uint64_t fields[format::kMaxFields] = {};

  template <typename Fields>
  Fields As() const {
    Fields result;
    std::memcpy(&result, fields, sizeof(Fields));
    return result;
  }

  template <typename Fields>
  static Event Of(const Fields& fields) {
    Event event{.kind = Fields::kLayout.kind, .flags = Fields::kLayout.flags};
    if constexpr (!std::is_empty_v<Fields>) std::memcpy(event.fields, &fields, sizeof(Fields));
    return event;
  }
};

// A trimmed recording begins with its checkpoint (see format.h): summaries, thinned events, and
// then format::FullDetail. format::Loss marks each place where something is missing. Damaged
// input can hold any values, such as a free of an unknown block, or blocks that overlap.
class EventStream {
 public:
  virtual ~EventStream() = default;

  // The next events, valid until the next call. Empty at the end.
  virtual absl::StatusOr<std::span<const Event>> Next() = 0;

  // From 0 to 1.
  virtual double Progress() const = 0;
};

}  // namespace vramshim
