#include "reader/cli/comparing.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "reader/analysis/ranks/read_digests.h"

namespace vramshim {

absl::StatusOr<RankComparison> CompareJob(Invocation& call, const Selection& selection) {
  const DigestOptions options{
      .device = call.device(),
      .user_code = call.arguments().All("--user-code"),
      .symbol_folders = call.arguments().All("--symbols"),
      .threads = ThreadCount(call.arguments()),
      .on_progress = [&](double done) { call.progress().Show("Reading all ranks", done); }};
  ABSL_ASSIGN_OR_RETURN(std::vector<Digest> digests,
                        ReadDigests(selection.processes, options, call.symbols()));
  if (options.device &&
      std::ranges::all_of(digests, [](auto& each) { return each.devices.empty(); })) {
    return NoSuchDevice(*options.device);
  }
  return Compare(selection.job->id, selection.Members(), std::move(digests));
}

}  // namespace vramshim
