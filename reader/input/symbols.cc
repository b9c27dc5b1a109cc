#include "reader/input/symbols.h"

#include "absl/strings/match.h"
#include "reader/input/secrets/masking.h"

namespace vramshim {
namespace {

template <typename Item>
uint32_t InternItem(const Item& item, std::deque<Item>& items,
                    absl::flat_hash_map<Item, uint32_t>& ids) {
  const auto [entry, added] = ids.try_emplace(item, items.size());
  if (added) items.push_back(item);
  return entry->second;
}

}  // namespace

Symbols::Symbols() : frames_(1), scopes_(1) { Intern(std::string_view()); }

StringId Symbols::Intern(std::string_view text) {
  constexpr size_t kLongestName = 4096;
  constexpr size_t kLongestCallStack = 65536;  // An old trace has each as one string.
  if (text.size() > kLongestName) {
    text = text.substr(0, kLongestCallStack);
    if (!absl::StrContains(text, "): ")) text = text.substr(0, kLongestName);
  }
  if (const auto known = string_ids_.find(text); known != string_ids_.end()) return known->second;
  std::string masked;
  if (HasSecret(text)) {
    text = masked = MaskText(text);
    if (string_ids_.contains(text)) return Keep(text);
  }
  const std::optional<std::string> stand_in = merger_.StandInFor(text);
  return Keep(stand_in ? *stand_in : text);
}

StringId Symbols::Keep(std::string_view text) {
  if (const auto known = string_ids_.find(text); known != string_ids_.end()) return known->second;
  const StringId id = strings_.size();
  string_ids_.emplace(strings_.emplace_back(text), id);
  return id;
}

StackId Symbols::Intern(const Frame& frame) { return InternItem(frame, frames_, frame_ids_); }

ScopeId Symbols::Intern(const Scope& scope) { return InternItem(scope, scopes_, scope_ids_); }

}  // namespace vramshim
