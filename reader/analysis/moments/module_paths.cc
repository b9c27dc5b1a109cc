#include "reader/analysis/moments/module_paths.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "reader/analysis/moments/groups.h"
#include "reader/analysis/program/callees.h"
#include "reader/analysis/program/source_lines.h"

namespace vramshim {
namespace {

constexpr size_t kDeepestModule = 32;
constexpr uint64_t kLeastPartOfTree = 50;

std::vector<std::string_view> NamesInPath(std::string_view path) {
  std::vector<std::string_view> names = absl::StrSplit(path, '.', absl::SkipEmpty());
  names.resize(std::min(names.size(), kDeepestModule));
  return names;
}

std::string WithStars(std::string_view path) {
  std::vector<std::string_view> names = NamesInPath(path);
  for (std::string_view& name : names) {
    if (std::ranges::all_of(name, absl::ascii_isdigit)) name = "*";
  }
  return absl::StrJoin(names, ".");
}

bool CallsAModule(const CodeFrame& frame) {
  return WithinTorch(frame.file) == "nn/modules/module.py" &&
         (frame.function.ends_with("_call_impl") || frame.function.ends_with("inner"));
}

bool IsCheckpointing(const CodeFrame& frame) {
  return (MeaningOfPythonFrame(frame.file, frame.function).traits & kCheckpoints) != 0;
}

// It stands between the line that names a module and that module's call.
bool PassesCallOn(const CodeFrame& frame) {
  const std::string_view in_torch = WithinTorch(frame.file);
  return (!in_torch.empty() && !in_torch.starts_with("nn/modules/")) || IsCheckpointing(frame) ||
         frame.function.ends_with("__call__");
}

// Outermost first. In backward they are those of the forward pass, and what a checkpoint computes
// again goes on from where that checkpoint was made.
std::vector<CodeFrame> FramesOfForward(const std::vector<CodeFrame>& stack) {
  std::vector<CodeFrame> own, forward;
  for (auto frame = stack.rbegin(); frame != stack.rend(); ++frame) {
    if (frame->role == FrameRole::kPython) own.push_back(*frame);
    if (frame->role == FrameRole::kForward && !frame->is_near) forward.push_back(*frame);
  }
  if (std::ranges::count(stack, FrameRole::kAutogradNode, &CodeFrame::role) == 0) return own;
  const auto checkpoint = std::ranges::find_if(forward, IsCheckpointing);
  if (checkpoint == forward.end() || std::ranges::none_of(own, IsCheckpointing)) return forward;
  forward.erase(checkpoint, forward.end());
  forward.insert(forward.end(), std::ranges::find_if(own, IsCheckpointing), own.end());
  return forward;
}

struct ModuleBranch {
  ModuleNode node;
  std::map<std::string_view, ModuleBranch> children;
};

void ListBranches(const ModuleBranch& parent, size_t depth, uint64_t least,
                  std::vector<ModuleNode>& nodes) {
  std::vector<const ModuleBranch*> children;
  for (const auto& [name, child] : parent.children) {
    if (child.node.bytes >= least) children.push_back(&child);
  }
  std::ranges::stable_sort(children, std::greater(), [](auto* each) { return each->node.bytes; });
  for (const ModuleBranch* child : children) {
    while (child->children.size() == 1) {
      const auto& [name, only] = *child->children.begin();
      if (only.node.bytes != child->node.bytes || name.starts_with('(')) break;
      child = &only;
    }
    nodes.push_back(child->node);
    nodes.back().depth = depth;
    ListBranches(*child, depth + 1, least, nodes);
  }
}

}  // namespace

std::string ModulePaths::Of(const Block& block) {
  if (const auto given = GivenModuleOf(block, categories_); !given.empty()) return WithStars(given);
  const auto [entry, added] = paths_.try_emplace(block.origin.stack);
  if (added) entry->second = ReadPath(block.origin.stack);
  return entry->second;
}

std::string ModulePaths::ReadPath(StackId stack) {
  const std::vector<CodeFrame> frames = FramesOfForward(sites_.RecordedFrames(stack));
  std::vector<std::string> names;
  bool is_outermost = true;
  auto outside = frames.begin();
  for (auto call = std::ranges::find_if(frames, CallsAModule); call != frames.end();) {
    auto caller = call;
    while (caller != outside && PassesCallOn(caller[-1])) --caller;
    const auto callee = std::find_if_not(call, frames.end(), CallsAModule);
    const auto next = std::find_if(callee, frames.end(), CallsAModule);
    // A wrapper such as DDP has no line of its own to name what it wraps, and is in no path.
    if (caller != outside) {
      const std::string_view its_class = ClassOf({callee, next});
      if (const auto& name = NameChild(caller[-1], its_class, caller != call)) {
        if (!name->empty()) names.push_back(*name);
      } else if (!is_outermost) {
        if (its_class.empty()) break;
        names.push_back(absl::StrCat("(", its_class, ")"));
      }
      is_outermost = false;
    }
    outside = callee;
    call = next;
  }
  return absl::StrJoin(names, ".");
}

const std::optional<std::string>& ModulePaths::NameChild(const CodeFrame& caller,
                                                         std::string_view its_class,
                                                         bool is_handed_on) {
  const auto [entry, added] = children_.try_emplace({caller.file, caller.line, its_class});
  if (!added) return entry->second;
  if (const std::optional<SourceText> source = ReadSourceFile(caller, info_)) {
    entry->second = NameCallee({source->lines, caller.line - 1, its_class, is_handed_on});
  }
  return entry->second;
}

// Decorators have functions of that name too, so the innermost counts.
std::string_view ModulePaths::ClassOf(std::span<const CodeFrame> callee) {
  const auto forward = std::find_if(callee.rbegin(), callee.rend(), [](const CodeFrame& frame) {
    return frame.function.substr(frame.function.rfind('.') + 1) == "forward";
  });
  if (forward == callee.rend()) return "";
  const auto [entry, added] = classes_.try_emplace({forward->file, forward->line});
  if (added) entry->second = ReadEnclosingClass(*forward, info_).value_or("");
  return entry->second;
}

void ModuleTree::Add(std::string_view path, uint64_t bytes) {
  if (path.empty()) return;
  ModuleNode& node = own_[std::string(path)];
  node.bytes += bytes;
  ++node.count;
}

std::vector<ModuleNode> ModuleTree::Nodes() const {
  ModuleBranch root;
  for (const auto& [path, own] : own_) {
    ModuleBranch* branch = &root;
    root.node.bytes += own.bytes;
    for (const std::string_view name : NamesInPath(path)) {
      branch = &branch->children[name];
      if (branch->node.count == 0) branch->node.path.assign(path.data(), name.data() + name.size());
      branch->node.bytes += own.bytes;
      branch->node.count += own.count;
    }
  }
  std::vector<ModuleNode> nodes;
  ListBranches(root, 0, root.node.bytes / kLeastPartOfTree, nodes);
  return nodes;
}

std::vector<ModuleNode> ModuleTree::Parts() const {
  std::map<std::string, ModuleNode> parts;
  for (const auto& [path, own] : own_) {
    std::vector<std::string_view> names = NamesInPath(path);
    const auto star = static_cast<size_t>(std::ranges::find(names, "*") - names.begin());
    names.resize(std::min(names.size(), star + 2));
    ModuleNode& part = parts[absl::StrJoin(names, ".")];
    part.bytes += own.bytes;
    part.count += own.count;
  }
  std::vector<ModuleNode> nodes;
  nodes.reserve(parts.size());
  for (const auto& [path, part] : parts) nodes.push_back({path, 0, part.bytes, part.count});
  for (ModuleNode& node : nodes) {
    const auto child = parts.lower_bound(node.path + ".");
    node.is_rest = child != parts.end() && child->first.starts_with(node.path + ".");
  }
  std::ranges::stable_sort(nodes, std::greater(), &ModuleNode::bytes);
  return nodes;
}

}  // namespace vramshim
