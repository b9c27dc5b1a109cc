// A device's blocks, added up by what they are for in training.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reader/analysis/program/categories.h"
#include "reader/analysis/program/sites.h"
#include "reader/analysis/steps/operators.h"

namespace vramshim {

enum class Facet : uint8_t { kCategory, kPhase, kModule, kOperator, kTensor };

struct BlockGroup {
  std::string name;         // Empty for the blocks that have no module, operator or label.
  std::string_view key;     // Of its category or phase.
  std::string named_phase;  // By phase: the user's own, if there is one.
  uint64_t bytes = 0;
  uint64_t count = 0;
  CategoryBytes categories;
  Site site;  // The line that holds the most of it.
  std::optional<Label> label;
  std::optional<OperatorFigures> figures;
};

struct BlockGroups {
  Facet facet = Facet::kCategory;
  bool measured = true;             // False if the source has no single blocks.
  std::vector<BlockGroup> largest;  // First the one with the most bytes, and then the most time.
  uint64_t total_bytes = 0;
  BlockGroup others;  // Those past the limit, together.
  uint64_t other_groups = 0;
};

// The path that the program gave, by a label or a scope. Empty if it gave none.
std::string_view GivenModuleOf(const Block& block, const Categories& categories);

class Grouper {
 public:
  Grouper(const Categories& categories, const ProcessInfo& info, Sites& sites)
      : categories_(categories), info_(info), sites_(sites) {}

  // Blocks that are waiting to be freed are left out. By operator, those of `operators` that hold
  // nothing are listed too.
  BlockGroups Group(const DeviceSnapshot& snapshot, Facet facet, size_t limit,
                    const OperatorTable& operators = {});
  // Empty if it is in none.
  std::string ModuleOf(const Block& block);

 private:
  BlockGroup Identify(const Block& block, Facet facet);
  std::string ModuleOfStack(StackId stack);
  const std::string& ClassAt(const Frame& frame);

  const Categories& categories_;
  const ProcessInfo& info_;
  Sites& sites_;
  std::map<std::pair<StringId, uint32_t>, std::string> classes_;  // By file and line.
};

}  // namespace vramshim
