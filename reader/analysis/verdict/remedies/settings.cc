#include "reader/analysis/verdict/remedies/settings.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace vramshim {

std::string SettingFor(Change change, const Practices& practices, uint64_t number) {
  struct Row {
    Change change;
    Framework framework;
    std::string_view text;
  };
  static constexpr Row kRows[] = {
#define SETTING(change, framework, text, names) {Change::change, Framework::framework, text},
#include "reader/analysis/verdict/remedies/settings.def"
  };
  const Row* best = nullptr;
  for (const Row& row : kRows) {
    if (row.change == change && practices.Uses(row.framework) &&
        (best == nullptr || row.framework > best->framework)) {
      best = &row;
    }
  }
  return best == nullptr ? "" : absl::StrReplaceAll(best->text, {{"#", absl::StrCat(number)}});
}

std::string Action(std::string_view what, Change change, const Practices& practices,
                   uint64_t number) {
  const std::string setting = SettingFor(change, practices, number);
  return absl::StrCat(what, setting.empty() ? "" : ": ", setting);
}

}  // namespace vramshim
