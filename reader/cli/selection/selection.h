// Which of the recorded processes the user means.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "reader/analysis/process/inventory.h"
#include "reader/cli/arguments/arguments.h"
#include "reader/input/catalog.h"

namespace vramshim {

struct Selection {
  const Job* job = nullptr;
  std::vector<Source*> processes;  // Those of one run that were asked for. Never empty.

  // Of all the job's processes.
  std::vector<const ProcessInfo*> Members() const;
};

// Every run, of whichever job, with a process that passes --job, --attempt, --rank and --pid.
// Newest first, and never empty.
absl::StatusOr<std::vector<Selection>> SelectJobs(const Catalog& catalog,
                                                  const Arguments& arguments);

// The same processes, with the runs of each job together.
Inventory TakeInventory(const Catalog& catalog, const std::vector<Selection>& runs);

// Which job and run were taken, and what else there is. `runs` are at least two.
std::string DescribeChoice(const std::vector<Selection>& runs);
// The options that select just this process. None if it is not in the catalog.
std::vector<std::string> OptionsThatSelect(const Catalog& catalog, const ProcessInfo& process);
absl::Status NoSuchDevice(int device);
// --threads, or a polite number.
size_t ThreadCount(const Arguments& arguments);

// Without reading events: one that used `device`, if that is given, and that failed first.
Source& MostTelling(const std::vector<Source*>& processes, std::optional<int> device);

}  // namespace vramshim
