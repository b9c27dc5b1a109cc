// The allocator settings that a process ran with, and those worth trying in their place.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "reader/allocator/rules.h"
#include "reader/input/source.h"

namespace vramshim::whatif {

using TorchVersion = std::pair<int, int>;  // Major and minor.

struct TorchSettings {
  std::optional<TorchVersion> version;
  std::string conf;
  AllocatorRules rules;
  std::string variable;               // The one to set, for this version and this job.
  std::vector<std::string> unknown;   // Options of `conf` that `rules` leaves out.
  bool variable_was_ignored = false;  // It set PYTORCH_ALLOC_CONF, which this version never reads.

  // An unknown version is taken to be a recent one.
  bool IsBefore(TorchVersion release) const { return version && *version < release; }
  // What this version makes of `text`. Options that are not known here are added to `left_out`.
  AllocatorRules RulesOf(std::string_view text, std::vector<std::string>* left_out = nullptr) const;
};

TorchSettings ReadTorchSettings(const ProcessInfo& info);

// Whole values for the variable: the recorded one with one option added or taken away. Garbage
// collection is among them only if `has_cap`.
std::vector<std::string> SensibleConfs(const TorchSettings& recorded, bool has_cap);

// The name of an option in `conf` that this version of PyTorch does not have yet.
std::optional<std::string> FindNewerOption(std::string_view conf, const TorchSettings& recorded);

}  // namespace vramshim::whatif
