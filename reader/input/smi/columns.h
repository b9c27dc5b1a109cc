// What the columns of an nvidia-smi log mean.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace vramshim::smi {

using Cells = std::vector<std::string>;

enum class Meaning : uint8_t {
  kOther,
  kDate,
  kTime,
  kIndex,
  kUuid,
  kBusId,
  kName,
  kDriver,
  kUsed,
  kFree,
  kTotal,
  kReserved,
  kBusy,
};

struct Column {
  Meaning meaning = Meaning::kOther;
  std::string unit = "mib";  // For sizes that come without one.
};
using Columns = std::vector<Column>;

bool Has(const Columns& columns, Meaning meaning);
// Memory in use, or free and total memory.
bool TellsUse(const Columns& columns);

// dmon's header may be one cell of words.
bool IsDmonHeader(const Cells& cells);
bool IsDmonUnits(const Cells& cells);  // The line below its header.
bool IsHeader(const Cells& cells);
Columns ReadHeader(const Cells& cells);
// The value of --columns.
absl::StatusOr<Columns> ParseColumns(std::string_view list);

// Whether a row could be one of a log without a header.
bool LooksLikeData(const Cells& cells);
// A likely value for --columns, from the first rows of such a log. There is at least one.
std::string GuessColumns(const std::vector<Cells>& rows);

// "1094 MiB", or "1094" in the column's unit.
std::optional<uint64_t> ParseBytes(std::string_view cell, std::string_view unit);

}  // namespace vramshim::smi
