// track_collectives FOLDER: prints, as JSON, what CollectiveTracker makes of the one process there.
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "reader/analysis/program/collectives.h"
#include "reader/input/catalog.h"
#include "reader/model/replay.h"

int main(int, char** arguments) {
  using namespace vramshim;
  const std::string folder = arguments[1];
  const absl::StatusOr<Catalog> catalog = OpenCatalog({&folder, 1});
  if (!catalog.ok()) return 1;
  Symbols symbols;
  CollectiveTracker tracker(symbols);
  const auto observe = [&](const Event& event, const Model& model) {
    tracker.Before(event, model);
    return true;
  };
  if (!Replay({*catalog->jobs[0].processes[0], symbols}, observe).ok()) return 1;

  const Collectives found = tracker.Result();
  std::vector<std::string> totals;
  for (const auto& [function, each] : found.by_function) {
    totals.push_back(absl::StrFormat(R"("%s": %d)", function, each.driver_growth));
  }
  const std::string last = !found.last ? "null"
                                       : absl::StrFormat(R"(["%s", %d, %v])", found.last->function,
                                                         found.last->number, found.last->returned);
  absl::PrintF(R"({"last": %s, "unfinished": "%s", "growth": {%s}})", last, found.unfinished,
               absl::StrJoin(totals, ", "));
}
