// The paths of modules, such as "model.layers.*.mlp", and memory rolled up along them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "reader/analysis/program/categories.h"
#include "reader/analysis/program/sites.h"

namespace vramshim {

// Where the program gave no path, it is read from the source of the lines that call each module.
// Like layers have one stack, so every index is a star. A child that a line does not tell from its
// siblings goes by its class, as in "mlp.(Linear)".
class ModulePaths {
 public:
  ModulePaths(const Categories& categories, const ProcessInfo& info, const Sites& sites)
      : categories_(categories), info_(info), sites_(sites) {}

  // Empty outside any module, and for the outermost one.
  std::string Of(const Block& block);

 private:
  std::string ReadPath(StackId stack);
  const std::optional<std::string>& NameChild(const CodeFrame& caller, std::string_view its_class,
                                              bool is_handed_on);
  std::string_view ClassOf(std::span<const CodeFrame> callee);

  const Categories& categories_;
  const ProcessInfo& info_;
  const Sites& sites_;
  absl::node_hash_map<StackId, std::string> paths_;
  std::map<std::pair<std::string_view, uint32_t>, std::string> classes_;  // By file and line.
  std::map<std::tuple<std::string_view, uint32_t, std::string_view>, std::optional<std::string>>
      children_;
};

struct ModuleNode {
  std::string path;
  size_t depth = 0;
  uint64_t bytes = 0;  // With those of its children.
  uint64_t count = 0;
  bool is_rest = false;  // Among parts: it has children, and this is only what it made itself.
};

class ModuleTree {
 public:
  void Add(std::string_view path, uint64_t bytes);

  // Each before its children, and those the largest first. Left out are modules with under a
  // fiftieth of the whole, and those that hold nothing but one child.
  std::vector<ModuleNode> Nodes() const;
  // Modules of which none is within another's bytes, the largest first: the parts of a repeated
  // layer, and what lies outside those layers.
  std::vector<ModuleNode> Parts() const;

 private:
  std::map<std::string, ModuleNode> own_;  // By path, without children.
};

}  // namespace vramshim
