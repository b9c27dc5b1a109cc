// The table that adds up to what a device reports.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "reader/analysis/moments/account.h"
#include "reader/output/text/writer.h"

namespace vramshim {

// With bars, and notes on what was sampled or not measured.
void WriteAccount(const Account& account, TextWriter& out);

// Live tensors that get a row of their own, and leave those of their categories.
struct AccountPart {
  std::string label;
  std::string detail;
  CategoryBytes categories;
};
// With its title. Rows that round to nothing are left out, and the smallest of too many joined.
void WriteBriefAccount(const Account& account, std::string_view title,
                       const std::vector<AccountPart>& parts, size_t most_rows, TextWriter& out);

struct TitledAccount {
  std::string title;  // A few characters, such as "OOM 2".
  const Account* account = nullptr;
};
// Several moments of one device, a column each.
void WriteAccounts(const std::vector<TitledAccount>& moments, TextWriter& out);

}  // namespace vramshim
