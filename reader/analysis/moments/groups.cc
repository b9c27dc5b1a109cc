#include "reader/analysis/moments/groups.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "reader/analysis/moments/holders.h"
#include "reader/analysis/program/source_lines.h"

namespace vramshim {
namespace {

void AddTo(BlockGroup& sum, const BlockGroup& part) {
  sum.bytes += part.bytes;
  sum.count += part.count;
  for (size_t i = 0; i < kCategoryCount; ++i) sum.categories.bytes[i] += part.categories.bytes[i];
}

}  // namespace

std::string_view GivenModuleOf(const Block& block, const Categories& categories) {
  if (const Label* const label = categories.LabelOf(block); label != nullptr && label->role) {
    if (const size_t dot = label->name.rfind('.'); dot != std::string_view::npos) {
      return label->name.substr(0, dot);
    }
  }
  CodeTable& code = categories.phases().code();
  return code.symbols().text(code.OfScope(block.origin.scope).module);
}

BlockGroups Grouper::Group(const DeviceSnapshot& snapshot, Facet facet, size_t limit,
                           const OperatorTable& operators) {
  struct Entry {
    BlockGroup group;
    Blame blame;
  };
  std::map<std::pair<std::string, std::string>, Entry> entries;
  for (const auto& [name, figures] : operators) {
    entries[{std::string(name), ""}].group = {.name = std::string(name), .figures = figures};
  }
  BlockGroups result{facet, snapshot.has_allocator && snapshot.basis == Basis::kBlocks};
  for (const Block& block : snapshot.blocks) {
    if (block.waiting()) continue;
    BlockGroup identity = Identify(block, facet);
    // A gradient and an optimizer's state may go by their parameter's name.
    const std::string detail = identity.label
                                   ? std::string(CategoryKey(categories_.CategoryOf(block)))
                                   : identity.named_phase;
    const auto [at, added] = entries.try_emplace({identity.name, detail});
    Entry& entry = at->second;
    if (added) {
      entry.group = std::move(identity);
    } else if (identity.label && entry.group.label) {
      // What the blocks of one name do not share is not said of them all.
      if (identity.label->shape != entry.group.label->shape) entry.group.label->shape = {};
      if (identity.label->dtype != entry.group.label->dtype) entry.group.label->dtype = {};
    }
    entry.group.bytes += block.size;
    ++entry.group.count;
    entry.group.categories[categories_.CategoryOf(block)] += block.size;
    entry.blame.Add(block.origin.stack, block.size);
    result.total_bytes += block.size;
  }

  std::vector<Entry*> order;
  for (auto& [key, entry] : entries) order.push_back(&entry);
  std::ranges::stable_sort(order, std::greater(), [](const Entry* entry) {
    const OperatorFigures figures = entry->group.figures.value_or(OperatorFigures{});
    return std::tuple(entry->group.bytes, figures.device_ns, figures.host_ns);
  });
  for (Entry* entry : order) {
    if (result.largest.size() < limit) {
      entry->group.site = entry->blame.Largest(sites_).site;
      result.largest.push_back(std::move(entry->group));
    } else {
      AddTo(result.others, entry->group);
      ++result.other_groups;
    }
  }
  return result;
}

BlockGroup Grouper::Identify(const Block& block, Facet facet) {
  const Phases& phases = categories_.phases();
  switch (facet) {
    case Facet::kCategory: {
      const Category category = categories_.CategoryOf(block);
      return {std::string(CategoryName(category)), CategoryKey(category)};
    }
    case Facet::kPhase: {
      const Phase phase = phases.PhaseOf(block.origin);
      return {std::string(PhaseName(phase)), PhaseKey(phase),
              std::string(phases.NamedPhaseOf(block.origin.scope))};
    }
    case Facet::kModule:
      return {ModuleOf(block)};
    case Facet::kOperator:
      return {std::string(phases.code().symbols().text(
          phases.code().OfScope(block.origin.scope).outermost_operator))};
    case Facet::kTensor:
      break;
  }
  const Label* const label = categories_.LabelOf(block);
  if (label == nullptr || label->name.empty()) return {};
  return {.name = std::string(label->name), .label = *label};
}

std::string Grouper::ModuleOf(const Block& block) {
  CodeTable& code = categories_.phases().code();
  if (const auto given = GivenModuleOf(block, categories_); !given.empty())
    return std::string(given);
  const std::string own = ModuleOfStack(block.origin.stack);
  return own.empty() ? ModuleOfStack(code.OfStack(block.origin.stack).forward_stack) : own;
}

// The innermost module, after the innermost that is not one of PyTorch's own.
std::string Grouper::ModuleOfStack(StackId stack) {
  const Symbols& symbols = categories_.phases().code().symbols();
  std::string leaf;
  for (; stack != 0; stack = symbols.frame(stack).parent) {
    const Frame& frame = symbols.frame(stack);
    if (frame.kind == FrameKind::kAutograd) break;
    if (frame.kind != FrameKind::kPython || symbols.text(frame.function) != "forward") continue;
    const std::string_view in_torch = WithinTorch(symbols.text(frame.file));
    if (in_torch.empty()) return absl::StrCat(ClassAt(frame), leaf.empty() ? "" : " > ", leaf);
    if (leaf.empty() && in_torch.starts_with("nn/modules/")) leaf = ClassAt(frame);
  }
  return leaf;
}

const std::string& Grouper::ClassAt(const Frame& frame) {
  const auto [entry, added] = classes_.try_emplace({frame.file, frame.line});
  if (added) {
    const CodeFrame code{.file = categories_.phases().code().symbols().text(frame.file),
                         .line = frame.line};
    entry->second = ReadEnclosingClass(code, info_).value_or(Place(code));
  }
  return entry->second;
}

}  // namespace vramshim
