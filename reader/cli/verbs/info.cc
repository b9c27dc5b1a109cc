#include "reader/cli/verb.h"
#include "reader/output/reports/inventory.h"

namespace vramshim {
namespace {

absl::Status RunInfo(Invocation& call) {
  ABSL_ASSIGN_OR_RETURN(const Inventory inventory, call.SelectAll());
  call.wants_json() ? WriteInventory(inventory, call.json())
                    : WriteInventory(inventory, call.text());
  return absl::OkStatus();
}

}  // namespace

Verb InfoVerb() {
  return {"info", "What is in these files: jobs, processes, devices and versions", ReadingOptions(),
          RunInfo};
}

}  // namespace vramshim
