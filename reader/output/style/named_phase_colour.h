// The colours of the user's own phases. The page has the same, in charts/stack.js.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "reader/output/style/palette.h"

namespace vramshim::palette {

// None is that of a phase of training, whose strip is next to theirs.
inline Colour OfNamedPhase(std::string_view name, const TimelineSurvey& survey) {
  constexpr std::array kColours = {
      kLibraries[0],          Of(Category::kWorkspace),     kLive,
      Of(Category::kUnknown), Of(Category::kCommunication), Of(Category::kTemporary)};
  const size_t path = std::ranges::find(survey.path_names, name) - survey.path_names.begin();
  return kColours[(path + kColours.size() - 1) % kColours.size()];
}

}  // namespace vramshim::palette
