#include "reader/output/reports/diff.h"

#include <algorithm>
#include <climits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "reader/analysis/text/units.h"
#include "reader/cli/sides.h"
#include "reader/cli/verb.h"

namespace vramshim {
namespace {

constexpr size_t kChangesShown = 10;
constexpr std::string_view kPaired[] = {"--job", "--attempt", "--rank",
                                        "--pid", "--device",  "--at"};

// An option that is given twice is first for A and then for B.
std::optional<std::string> ValueFor(const Invocation& call, std::string_view option, size_t side) {
  const std::vector<std::string> values = call.arguments().All(option);
  if (values.empty()) return std::nullopt;
  return side == 0 ? values.front() : values.back();
}

// `age` is 0 for the newest job there, and 1 for the one before it.
absl::StatusOr<DiffSide> ReadSide(Invocation& call, size_t side, size_t age) {
  ABSL_ASSIGN_OR_RETURN(const Moment moment,
                        ParseMoment(ValueFor(call, "--at", side).value_or("peak")));
  std::vector<std::string> words;
  for (const std::string_view option : {"--job", "--attempt", "--rank", "--pid"}) {
    if (const auto value = ValueFor(call, option, side)) {
      words.insert(words.end(), {std::string(option), *value});
    }
  }
  std::optional<int> device;
  if (const auto text = ValueFor(call, "--device", side)) {
    device = static_cast<int>(std::min<uint64_t>(ParseNumber(*text).value_or(INT_MAX), INT_MAX));
  }
  const std::string path = side == 0 ? call.Paths().front() : call.Paths().back();
  ABSL_ASSIGN_OR_RETURN(const std::vector<Selection> jobs, SelectJobsAt(call, path, words));
  if (age >= jobs.size()) {
    return absl::InvalidArgumentError(absl::StrCat(
        path, " has one job. Give a second path, or --rank or --at twice, to compare it with."));
  }
  return ReadFullest(call, jobs[age], moment, device);
}

absl::Status RunDiff(Invocation& call) {
  if (call.Paths().size() > 2) {
    return absl::InvalidArgumentError("diff takes at most two paths: A and B.");
  }
  bool sides_are_named = call.Paths().size() == 2;
  for (const std::string_view option : kPaired) {
    const size_t count = call.arguments().All(option).size();
    if (count > 2) {
      return absl::InvalidArgumentError(
          absl::StrCat(option, " goes once for both sides, or twice: for A and then for B."));
    }
    sides_are_named |= count == 2;
  }
  ABSL_ASSIGN_OR_RETURN(DiffSide before, ReadSide(call, 0, sides_are_named ? 0 : 1));
  ABSL_ASSIGN_OR_RETURN(DiffSide after, ReadSide(call, 1, 0));
  ABSL_ASSIGN_OR_RETURN(const Diff diff,
                        Compare(std::move(before), std::move(after), call.symbols(), call.sites()));
  const size_t limit = call.Limit(kChangesShown);
  call.wants_json() ? WriteDiff(diff, limit, call.json()) : WriteDiff(diff, limit, call.text());
  return absl::OkStatus();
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
