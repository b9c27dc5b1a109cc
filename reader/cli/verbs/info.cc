#include "reader/cli/verb.h"
#include "reader/output/reports/inventory.h"

namespace vramshim {
namespace {

absl::Status RunInfo(Invocation& call) {
  ABSL_ASSIGN_OR_RETURN(const Inventory inventory, call.SelectAll());
  return call.Report([&](auto& out) { WriteInventory(inventory, out); });
}

}  // namespace

Verb InfoVerb() {
  return {"info", "What is in these files: jobs, processes, devices and versions", ReadingOptions(),
          RunInfo};
}

}  // namespace vramshim
