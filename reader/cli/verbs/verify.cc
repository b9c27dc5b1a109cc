#include "reader/cli/verb.h"
#include "reader/output/reports/inventory.h"

namespace vramshim {
namespace {

absl::Status RunVerify(Invocation& call) {
  ABSL_ASSIGN_OR_RETURN(const Inventory inventory, call.SelectAll());
  std::vector<Source*> sources;
  for (const Inventory::Entry& job : inventory.jobs) {
    sources.insert(sources.end(), job.processes.begin(), job.processes.end());
  }
  Verification verification{.unreadable = inventory.unreadable};
  for (const Reading& reading : call.ReadEach(sources)) {
    verification.processes.push_back(Verify(reading));
  }
  call.set_exit_status(verification.intact() ? 0 : 1);
  return call.Report([&](auto& out) { WriteVerification(verification, out); });
}

}  // namespace

Verb VerifyVerb() {
  return {.name = "verify",
          .summary = "Read every event, and name whatever is damaged",
          .options = ReadingOptions(),
          .run = RunVerify,
          .details = "The exit status is 1 if anything is damaged. A kill is not damage."};
}

}  // namespace vramshim
