#include "reader/analysis/whatif/torch_settings.h"

#include <algorithm>
#include <initializer_list>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "reader/analysis/process/process.h"
#include "recorder/fact_names.h"

namespace vramshim::whatif {
namespace {

// Every version reads the first, and prefers it to the second.
constexpr std::string_view kCudaVariable = "PYTORCH_CUDA_ALLOC_CONF";
constexpr std::string_view kGeneralVariable = "PYTORCH_ALLOC_CONF";

constexpr std::string_view kExpandable = "expandable_segments";
constexpr std::string_view kMaxSplit = "max_split_size_mb";
constexpr std::string_view kDivisions = "roundup_power2_divisions";
constexpr std::string_view kCollection = "garbage_collection_threshold";

std::optional<TorchVersion> ParseVersion(std::string_view text) {
  const std::vector<std::string_view> parts = absl::StrSplit(text, '.');
  TorchVersion version;
  if (parts.size() < 2 || !absl::SimpleAtoi(parts[0], &version.first) ||
      !absl::SimpleAtoi(parts[1], &version.second)) {
    return std::nullopt;
  }
  return version;
}

std::string_view NameOf(std::string_view option) { return option.substr(0, option.find(':')); }

// With no value, the option is taken away.
std::string WithOption(std::string_view conf, std::string_view name, std::string_view value = "") {
  std::vector<std::string> options = SplitAllocatorOptions(conf);
  std::erase_if(options, [&](const std::string& option) { return NameOf(option) == name; });
  if (!value.empty()) options.push_back(absl::StrCat(name, ":", value));
  return absl::StrJoin(options, ",");
}

// Before 2.10, the ">" of a list of divisions takes in the last size named too. This spells that
// out: [64:2,>:4] becomes [64:2,64:4,>:4].
std::string SpellOutOldDivisions(const std::string& option) {
  const size_t rest = option.find(",>:");
  if (NameOf(option) != kDivisions || rest == std::string::npos) return option;
  const std::string_view text = option;
  const std::string_view last_size = NameOf(text.substr(text.find_last_of("[,", rest - 1) + 1));
  const std::string_view count = text.substr(rest + 2, text.find(']', rest) - rest - 2);
  return absl::StrCat(text.substr(0, rest), ",", last_size, count, text.substr(rest));
}

}  // namespace

AllocatorRules TorchSettings::RulesOf(std::string_view text,
                                      std::vector<std::string>* left_out) const {
  std::string known;
  AllocatorRules result;
  for (const std::string& option : SplitAllocatorOptions(text)) {
    const std::string meant = IsBefore({2, 10}) ? SpellOutOldDivisions(option) : option;
    if (const auto parsed = AllocatorRules::Parse(absl::StrCat(known, meant)); parsed.ok()) {
      result = *parsed;
      absl::StrAppend(&known, meant, ",");
    } else if (left_out != nullptr) {
      left_out->push_back(option);
    }
  }
  return result;
}

TorchSettings ReadTorchSettings(const ProcessInfo& info) {
  const Facts variables = FactsUnder(info.facts, fact::kEnvironment);
  TorchSettings settings{
      .version =
          ParseVersion(FindFact(info.facts, absl::StrCat(fact::kVersion, "torch")).value_or("")),
      .conf = FindFact(info.facts, fact::kAllocatorSettings).value_or(""),
      .variable = std::string(kCudaVariable)};
  if (!variables.contains(kCudaVariable) && variables.contains(kGeneralVariable)) {
    if (!settings.IsBefore({2, 10})) settings.variable = kGeneralVariable;
    if (settings.IsBefore({2, 10}) && FindFact(variables, kGeneralVariable) == settings.conf) {
      settings.variable_was_ignored = !settings.conf.empty();
      settings.conf.clear();
    }
  }
  settings.rules = settings.RulesOf(settings.conf, &settings.unknown);
  return settings;
}

std::vector<std::string> SensibleConfs(const TorchSettings& recorded, bool has_cap) {
  const AllocatorRules& rules = recorded.rules;
  std::vector<std::string> confs;
  const auto vary = [&](std::string_view name, bool is_on, bool is_useful,
                        std::initializer_list<std::string_view> values) {
    if (is_on) {
      confs.push_back(WithOption(recorded.conf, name));
    } else if (is_useful) {
      for (const std::string_view value : values) {
        confs.push_back(WithOption(recorded.conf, name, value));
      }
    }
  };
  // The two that give back whole segments have none to give back among expandable ones.
  const bool is_rigid = !rules.expandable_segments;
  vary(kExpandable, rules.expandable_segments, true, {"True"});
  vary(kMaxSplit, rules.max_split_size != AllocatorRules::kUnlimited, is_rigid,
       {"512", "256", "128", "64", "32"});
  vary(kDivisions, std::ranges::max(rules.divisions) > 1, true, {"16", "8", "4"});
  vary(kCollection, rules.garbage_collection_threshold > 0, is_rigid && has_cap, {"0.8", "0.6"});
  return confs;
}

std::optional<std::string> FindNewerOption(std::string_view conf, const TorchSettings& recorded) {
  constexpr std::pair<std::string_view, TorchVersion> kNotBefore[] = {
      {"max_non_split_rounding_mb", {2, 6}},
      {"per_process_memory_fraction", {2, 10}},
      {"large_segment_size_mb", {2, 11}}};
  for (const std::string& option : SplitAllocatorOptions(conf)) {
    for (const auto& [name, release] : kNotBefore) {
      if (NameOf(option) == name && recorded.IsBefore(release)) return std::string(name);
    }
  }
  return std::nullopt;
}

}  // namespace vramshim::whatif
