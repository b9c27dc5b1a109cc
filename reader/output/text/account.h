// The table that adds up to what a device reports.
#pragma once

#include <string>
#include <vector>

#include "reader/analysis/moments/account.h"
#include "reader/output/text/writer.h"

namespace vramshim {

// With bars, and notes on what was sampled or not measured.
void WriteAccount(const Account& account, TextWriter& out);

struct TitledAccount {
  std::string title;  // A few characters, such as "OOM 2".
  const Account* account = nullptr;
};
// Several moments of one device, a column each.
void WriteAccounts(const std::vector<TitledAccount>& moments, TextWriter& out);

}  // namespace vramshim
