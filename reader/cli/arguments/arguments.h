// A verb's options, and their checked values. Only command_line.cc includes CLI11.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace vramshim {

// What follows an option. Values are checked before a verb runs.
enum class Takes : uint8_t { kNothing, kText, kNumber, kSize, kSeconds, kChoice };

struct Option {
  std::string_view name;  // "--max-total"
  Takes takes = Takes::kNothing;
  std::string_view value;  // For the help, such as "SIZE". For kChoice the choices: "line|stack".
  std::string_view help;
  char letter = 0;  // Its short form.

  constexpr Option WithHelp(std::string_view text) const {
    return {name, takes, value, text, letter};
  }
};

struct CommandLine {
  std::map<std::string, std::vector<std::string>, std::less<>> values;  // Of the options given.
  std::vector<std::string> paths;
  std::vector<std::string> unknown_options;
  std::string error;
};

CommandLine SplitCommandLine(std::span<const Option> options, std::span<const std::string> words);

// Options are named as in their Option. Of one that is given twice, the last counts.
class Arguments {
 public:
  static absl::StatusOr<Arguments> Parse(std::span<const Option> options,
                                         std::span<const std::string> words);

  // For a verb that another one runs. Nothing is checked.
  explicit Arguments(CommandLine line = {}) : line_(std::move(line)) {}
  // Gives the option these values, if there are any.
  void Set(std::string_view name, std::vector<std::string> values);

  const std::vector<std::string>& paths() const { return line_.paths; }

  bool Has(std::string_view name) const { return line_.values.contains(name); }
  std::vector<std::string> All(std::string_view name) const;
  std::optional<std::string> Text(std::string_view name) const;
  std::optional<uint64_t> Number(std::string_view name) const;
  std::optional<uint64_t> Size(std::string_view name) const;
  std::optional<int64_t> Nanoseconds(std::string_view name) const;
  std::optional<int> device() const;

 private:
  CommandLine line_;
};

// The error for a command line that cannot be right.
absl::Status Misuse(const auto&... words) {
  return absl::InvalidArgumentError(absl::StrCat(words...));
}
inline absl::Status BadValue(std::string_view option, std::string_view takes,
                             std::string_view given) {
  return Misuse(option, " takes ", takes, ", not '", given, "'.");
}

// " Did you mean X?" if one of `names` is a slip away from `word`, and otherwise nothing.
std::string Suggest(std::string_view word, std::span<const std::string_view> names);

}  // namespace vramshim
