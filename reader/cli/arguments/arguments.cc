#include "reader/cli/arguments/arguments.h"

#include <algorithm>
#include <climits>
#include <numeric>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "reader/analysis/text/units.h"
#include "reader/cli/verb.h"

namespace vramshim {
namespace {

std::string OneOf(std::span<const std::string_view> words) {
  if (words.size() < 2) return absl::StrJoin(words, "");
  return absl::StrCat(absl::StrJoin(words.first(words.size() - 1), ", "), " or ", words.back());
}

// For an option that is right, but given to the wrong verb.
std::string NameVerbsThatTake(std::string_view option) {
  std::vector<std::string_view> verbs;
  for (const Verb& verb : Verbs()) {
    if (std::ranges::count(verb.options, option, &Option::name) != 0) verbs.push_back(verb.name);
  }
  return verbs.empty() ? "" : absl::StrCat(" It goes with ", OneOf(verbs), ".");
}

// What the option takes, in words, if `value` is not that.
std::optional<std::string> Expectation(const Option& option, const std::string& value) {
  if (option.takes == Takes::kNumber && !ParseNumber(value)) return "a whole number";
  if (option.takes == Takes::kSize && !ParseSize(value)) return "a size such as 512M or 1.5GiB";
  if (option.takes == Takes::kSeconds && !ParseSecondsAsNs(value)) return "a number of seconds";
  if (option.takes == Takes::kChoice) {
    const std::vector<std::string_view> choices = absl::StrSplit(option.value, '|');
    if (std::ranges::count(choices, value) == 0) return OneOf(choices);
  }
  return std::nullopt;
}

// How many letters must be added, dropped or replaced: "--limt" is 1 from "--limit".
size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

absl::StatusOr<Arguments> Arguments::Parse(std::span<const Option> options,
                                           std::span<const std::string> words) {
  Arguments arguments;
  const CommandLine& line = arguments.line_ = SplitCommandLine(options, words);
  if (!line.error.empty()) return Misuse(line.error + ".");
  std::vector<std::string_view> names;
  for (const Option& option : options) {
    names.push_back(option.name);
    for (const std::string& value : arguments.All(option.name)) {
      if (const auto takes = Expectation(option, value))
        return BadValue(option.name, *takes, value);
    }
  }
  if (line.unknown_options.empty()) return arguments;
  const std::string unknown = line.unknown_options[0].substr(0, line.unknown_options[0].find('='));
  const std::string slip = Suggest(unknown, names);
  const std::string elsewhere = NameVerbsThatTake(unknown);
  // A slip of one letter is the likelier mistake, but two can make any short word of another.
  const bool is_slip = std::ranges::any_of(
      names, [&](std::string_view name) { return EditDistance(unknown, name) == 1; });
  return Misuse("This verb has no option ", unknown, ".",
                is_slip || elsewhere.empty() ? slip : elsewhere);
}

void Arguments::Set(std::string_view name, std::vector<std::string> values) {
  if (!values.empty()) line_.values[std::string(name)] = std::move(values);
}

std::vector<std::string> Arguments::All(std::string_view name) const {
  const auto entry = line_.values.find(name);
  return entry == line_.values.end() ? std::vector<std::string>() : entry->second;
}

std::optional<std::string> Arguments::Text(std::string_view name) const {
  const std::vector<std::string> values = All(name);
  return values.empty() ? std::nullopt : std::optional(values.back());
}

std::optional<uint64_t> Arguments::Number(std::string_view name) const {
  return ParseNumber(Text(name).value_or(""));
}

std::optional<uint64_t> Arguments::Size(std::string_view name) const {
  return ParseSize(Text(name).value_or(""));
}

std::optional<int64_t> Arguments::Nanoseconds(std::string_view name) const {
  return ParseSecondsAsNs(Text(name).value_or(""));
}

std::optional<int> Arguments::device() const {
  const std::optional<uint64_t> index = Number("--device");
  return index ? std::optional<int>(std::min<uint64_t>(*index, INT_MAX)) : std::nullopt;
}

std::string Suggest(std::string_view word, std::span<const std::string_view> names) {
  const auto distance = [&](std::string_view name) { return EditDistance(word, name); };
  const auto best = std::ranges::min_element(names, {}, distance);
  if (best == names.end() || distance(*best) > std::min<size_t>(2, word.size() / 2)) return "";
  return absl::StrCat(" Did you mean ", *best, "?");
}

}  // namespace vramshim
