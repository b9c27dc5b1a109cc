#include "reader/input/import/imported_source.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "recorder/fact_names.h"

namespace vramshim {

ImportedSource::ImportedSource(std::string path, std::string format)
    : info_{.path = std::move(path), .format = std::move(format), .file_count = 1} {}

void ImportedSource::AddDamage(Damage damage) {
  const bool known = std::ranges::any_of(damage_, [&](const Damage& other) {
    return other.path == damage.path && other.description == damage.description;
  });
  if (!known) damage_.push_back(std::move(damage));
}

void ImportedSource::SetMeasured(std::string_view layer) {
  info_.facts[absl::StrCat(fact::kLayer, layer)] = fact::kLayerOn;
}

void ImportedSource::SetNotMeasured(std::string_view layer, std::string_view reason) {
  info_.facts[absl::StrCat(fact::kLayer, layer)] = reason;
}

void ImportedSource::SetGap(std::string_view name, std::string_view sentence) {
  info_.facts[absl::StrCat(fact::kGap, name)] = sentence;
}

absl::StatusOr<std::span<const Event>> ImportedStream::Next() {
  batch_.clear();
  Fill(batch_);
  for (Event& event : batch_) event.sequence = ++sequence_;
  return batch_;
}

}  // namespace vramshim
