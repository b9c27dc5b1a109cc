// Which of the recorded processes the user means.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "reader/cli/arguments.h"
#include "reader/input/catalog.h"

namespace vramshim {

struct Selection {
  const Job* job = nullptr;
  std::vector<Source*> processes;  // Those of the job that were asked for. Never empty.

  // Of all the job's processes.
  std::vector<const ProcessInfo*> Members() const;
};

// Every job with a process that passes --job, --attempt, --rank and --pid, newest first. Never
// empty.
absl::StatusOr<std::vector<Selection>> SelectJobs(const Catalog& catalog,
                                                  const Arguments& arguments);

// Which job was taken, and what else there is. `jobs` are at least two.
std::string DescribeChoice(const std::vector<Selection>& jobs);
absl::Status NoSuchDevice(int device);
// --threads, or a polite number.
size_t ThreadCount(const Arguments& arguments);

// Without reading events: one that used `device`, if that is given, and that failed first.
Source& MostTelling(const std::vector<Source*>& processes, std::optional<int> device);

}  // namespace vramshim
