// What the rows of an account are called, in every table, legend and export.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "reader/analysis/moments/account.h"

namespace vramshim {

struct RowNames {
  std::string_view key;    // For programs: "free_cache", "gradient".
  std::string_view name;   // For people, in lower case.
  std::string_view brief;  // Where that has no room.
};
RowNames NamesOf(RowKind kind);
RowNames NamesOf(Category category);

inline constexpr std::string_view kNotSplit = "not split up";

// What the context's row covers, as that grows with each layer that was not recorded.
std::string ContextName(const Account& account);

// As a table has it, where the account may say more than the row's kind does.
struct RowLabel {
  std::string name;
  std::string detail;
};
RowLabel LabelOf(const AccountRow& row, const Account& account);

// "Default pool", "Private pool (0, 1), stream 0x7f00"
std::string NamePoolAndStream(uint64_t pool, uint64_t stream);

}  // namespace vramshim
