// A process's events, one by one, as people think of them.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reader/analysis/process/coverage.h"
#include "reader/analysis/program/label.h"
#include "reader/analysis/program/sites.h"
#include "reader/analysis/text/units.h"
#include "reader/model/replay.h"

namespace vramshim {

class Categories;

// One figure of a sample. Names of sizes end in "_bytes".
struct SampledFigure {
  std::string_view name;
  std::optional<uint64_t> value;
};

struct HistoryEntry {
  format::Kind kind{};  // Never kBlockFree, which becomes its two halves.
  uint64_t sequence = 0;
  int64_t time_ns = 0;     // As in Event.
  int64_t elapsed_ns = 0;  // Since the first event.
  uint32_t step = 0;
  uint32_t thread = 0;
  uint8_t device = format::kNoDevice;
  uint8_t flags = 0;     // As in Event.
  bool thinned = false;  // From before a trimmed recording has full detail.
  ScopeId scope = 0;
  StackId stack = 0;  // For a free that has none of its own, that of the allocation.
  std::optional<uint64_t> address;
  std::optional<uint64_t> size;  // For a free, that of what it frees.
  std::optional<uint64_t> requested;
  std::optional<uint64_t> stream;
  std::optional<uint64_t> pool;
  std::optional<uint64_t> device_free;
  std::optional<uint64_t> error;
  std::string_view function;
  std::string_view family;                   // Of the driver's memory, such as "pinned".
  std::vector<std::string_view> flag_names;  // Of a driver event, such as "nested".
  std::optional<Label> label;                // For a free, that of what it frees.
  std::string_view module;                   // The path of the innermost module scope.
  std::string_view text;                     // Of a mark, or the name of a value.
  std::optional<double> value;
  std::string_view category, phase;  // Keys, for a block. The phase is that of its allocation.
  std::vector<SampledFigure> figures;
  std::vector<SampledFigure> numbers;  // Of an NCCL call, such as its "number" or "rank".
};

// PyTorch's name for the kind, where it has one. Empty for kinds that history leaves out.
std::string_view KindName(format::Kind kind);
// The kinds with that name, or with it as their first words: "free", "segment", "driver".
std::vector<format::Kind> KindsNamed(std::string_view name);

// An entry must pass all that are set.
struct HistoryFilter {
  std::vector<format::Kind> kinds;  // Empty for all but samples.
  std::optional<int> device;
  std::optional<Interval<uint64_t>> size;
  std::optional<uint64_t> address;  // Anywhere within the entry's range.
  std::optional<uint64_t> stream;
  std::optional<uint64_t> thread;
  std::optional<Interval<int64_t>> elapsed_ns;
  std::optional<Interval<uint64_t>> step;  // The one under way, from 1.
  std::string site;                        // Part of "file:line function", in any frame.
  Position after = 0;
  Position until = UINT64_MAX;
};

// Calls `emit` for each entry that passes, until it returns false. Returns the model as it
// stood when reading stopped. With `categories` from an earlier pass, blocks get theirs.
absl::StatusOr<std::unique_ptr<Model>> ReadHistory(
    const Reading& reading, const HistoryFilter& filter, const Sites& sites,
    const std::function<bool(const HistoryEntry&)>& emit, const Categories* categories = nullptr);

}  // namespace vramshim
