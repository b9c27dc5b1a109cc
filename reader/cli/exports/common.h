// What the formats of `export` share.
#pragma once

#include <algorithm>
#include <iterator>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "reader/analysis/views/timeline.h"
#include "reader/cli/verb.h"

namespace vramshim {

inline constexpr Option kCategoriesOption = {"--categories", Takes::kNothing, "",
                                             "Add what the memory is for, which takes longer"};
inline constexpr Option kBucketsOption = {"--buckets", Takes::kNumber, "N",
                                          "Cut each process's time into at most this many parts"};

// From --buckets and --device.
absl::StatusOr<TimelineRequest> MakeTimelineRequest(Invocation& call, size_t default_buckets);

// Fails for a source that polled totals, which leaves nothing for a format made of allocations.
absl::Status RequireAllocations(const ProcessInfo& info);

// An exported file has no Record lines, so these go to standard error.
void NoteCaveats(Invocation& call, const Coverage& coverage);

// The one of `variants` that `option` names, or else the first. Each has a `name` and `options`,
// and it is an error to give those of another.
template <typename Variant>
absl::StatusOr<Variant> ChooseVariant(const Arguments& arguments, std::string_view option,
                                      const std::vector<Variant>& variants) {
  const std::optional<std::string> name = arguments.Text(option);
  const Variant& chosen =
      name ? *std::ranges::find(variants, *name, &Variant::name) : variants.front();
  for (const Variant& other : variants) {
    for (const Option& each : other.options) {
      if (arguments.Has(each.name) &&
          std::ranges::count(chosen.options, each.name, &Option::name) == 0) {
        return absl::InvalidArgumentError(absl::StrCat(each.name, " does not apply to ", option,
                                                       " ", chosen.name, ", but to ", option, " ",
                                                       other.name, "."));
      }
    }
  }
  return chosen;
}

template <typename Variant>
std::vector<Option> WithOptionsOf(const std::vector<Variant>& variants,
                                  std::vector<Option> options) {
  for (const Variant& each : variants) std::ranges::copy(each.options, std::back_inserter(options));
  return options;
}

// Calls `write` for each process, with its place among them, and notes one caveat of each kind.
absl::Status ExportEach(
    Invocation& call, const Selection& selection,
    absl::FunctionRef<absl::StatusOr<Coverage>(const Reading&, uint32_t place)> write);

}  // namespace vramshim
