// Choosing and reading the two things that `diff` and `check --baseline` compare.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "reader/analysis/compare/diff.h"
#include "reader/cli/invocation.h"

namespace vramshim {

// The jobs at `path`, newest first, as the options among `words` select them.
absl::StatusOr<std::vector<Selection>> SelectJobsAt(Invocation& call, const std::string& path,
                                                    const std::vector<std::string>& words);

// Those of --baseline, which was given, with the same ranks as the job that is compared with it.
absl::StatusOr<std::vector<Selection>> SelectBaselineJobs(Invocation& call);

absl::StatusOr<DiffSide> ReadFullest(Invocation& call, const Selection& selection,
                                     const Moment& moment, std::optional<int> device);

}  // namespace vramshim
