// The checked values of a verb's options.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "reader/cli/command_line.h"

namespace vramshim {

// Options are named as in their Option. Of one that is given twice, the last counts.
class Arguments {
 public:
  static absl::StatusOr<Arguments> Parse(std::span<const Option> options,
                                         std::span<const std::string> words);

  const std::vector<std::string>& paths() const { return line_.paths; }

  bool Has(std::string_view name) const { return line_.values.contains(name); }
  std::vector<std::string> All(std::string_view name) const;
  std::optional<std::string> Text(std::string_view name) const;
  std::optional<uint64_t> Number(std::string_view name) const;
  std::optional<uint64_t> Size(std::string_view name) const;
  std::optional<int64_t> Nanoseconds(std::string_view name) const;

 private:
  CommandLine line_;
};

// " Did you mean X?" if one of `names` is a slip away from `word`, and otherwise nothing.
std::string Suggest(std::string_view word, std::span<const std::string_view> names);

}  // namespace vramshim
