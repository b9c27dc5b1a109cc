#include "reader/analysis/watch/status.h"

#include "absl/strings/str_cat.h"
#include "reader/analysis/text/units.h"

namespace vramshim::watch {

std::string NameOf(const Status& status) {
  std::string name;
  if (status.rank) {
    name = absl::StrCat("rank ", *status.rank);
  } else if (status.pid) {
    name = absl::StrCat("pid ", *status.pid);
  }
  if (status.device) absl::StrAppend(&name, name.empty() ? "" : " ", "GPU ", *status.device);
  return name;
}

std::string Describe(const Forecast& forecast) {
  std::string text = FormatDuration(forecast.ns);
  if (forecast.steps) absl::StrAppend(&text, " (", Counted(*forecast.steps, "step"), ")");
  return text;
}

}  // namespace vramshim::watch
