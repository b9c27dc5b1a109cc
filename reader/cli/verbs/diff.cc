#include "reader/output/reports/diff.h"

#include <utility>

#include "reader/cli/selection/comparing.h"
#include "reader/cli/verb.h"

namespace vramshim {
namespace {

constexpr size_t kChangesShown = 10;
constexpr std::string_view kPaired[] = {"--job", "--attempt", "--rank",
                                        "--pid", "--device",  "--at"};

// `age` is 0 for the newest job there, and 1 for the one before it.
absl::StatusOr<DiffSide> ReadSide(Invocation& call, size_t side, size_t age) {
  // An option that is given twice is first for A and then for B.
  Arguments own;
  for (const std::string_view option : kPaired) {
    const std::vector<std::string> values = call.arguments().All(option);
    if (!values.empty()) own.Set(option, {side == 0 ? values.front() : values.back()});
  }
  ABSL_ASSIGN_OR_RETURN(const Moment moment, ParseMoment(own.Text("--at").value_or("peak")));
  const std::string path = side == 0 ? call.Paths().front() : call.Paths().back();
  ABSL_ASSIGN_OR_RETURN(const std::vector<Selection> jobs, SelectJobsAt(call, path, own));
  if (age >= jobs.size()) {
    return Misuse(path,
                  " has one job. Give a second path, or --rank or --at twice, to compare it with.");
  }
  return ReadFullest(call, jobs[age], moment, own.device());
}

absl::Status RunDiff(Invocation& call) {
  if (call.Paths().size() > 2) {
    return Misuse("diff takes at most two paths: A and B.");
  }
  bool sides_are_named = call.Paths().size() == 2;
  for (const std::string_view option : kPaired) {
    const size_t count = call.arguments().All(option).size();
    if (count > 2) {
      return Misuse(option, " goes once for both sides, or twice: for A and then for B.");
    }
    sides_are_named |= count == 2;
  }
  ABSL_ASSIGN_OR_RETURN(DiffSide before, ReadSide(call, 0, sides_are_named ? 0 : 1));
  ABSL_ASSIGN_OR_RETURN(DiffSide after, ReadSide(call, 1, 0));
  ABSL_ASSIGN_OR_RETURN(const Diff diff,
                        Compare(std::move(before), std::move(after), call.symbols(), call.sites()));
  const size_t limit = call.Limit(kChangesShown);
  return call.Report([&](auto& out) { WriteDiff(diff, limit, out); });
}

}  // namespace

Verb DiffVerb() {
  return {"diff",
          "What changed between two runs, ranks or moments",
          ReadingOptions({kAtOption, kLimitOption}),
          RunDiff,
          "[A [B]]",
          "--at and the options that choose a process may go twice: for A and then for B.\n"
          "  diff old new                       the peaks of two runs\n"
          "  diff out                           the two newest runs in a folder\n"
          "  diff out --rank 0 --rank 3         two ranks\n"
          "  diff out --at step:10 --at step:90 two moments"};
}

}  // namespace vramshim
