#include "reader/analysis/moments/breakdown.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "reader/analysis/moments/row_names.h"

namespace vramshim {
namespace {

constexpr uint64_t kLeastPartToOpen = 4;

bool HasAllocatorsBlocks(const DeviceSnapshot& snapshot) {
  return snapshot.has_allocator && snapshot.basis == Basis::kBlocks;
}

class BlockOpener {
 public:
  BlockOpener(const DeviceSnapshot& snapshot, const Categories& categories, const ProcessInfo& info,
              Sites& sites, const LeakedBlocks& leaked)
      : blocks_(snapshot.blocks),
        categories_(categories),
        sites_(sites),
        purposes_(FindPurposes(snapshot, categories, info, sites, leaked)),
        paths_(categories, info, sites) {}

  std::vector<NamedPart> Parts() const {
    std::map<Purpose, std::pair<NamedPart, Blame>> found;
    for (size_t i = 0; i < blocks_.size(); ++i) {
      if (purposes_[i] == Purpose::kNone) continue;
      auto& [part, blame] = found[purposes_[i]];
      ++part.count;
      part.categories[categories_.CategoryOf(blocks_[i])] += blocks_[i].size;
      blame.Add(blocks_[i].origin.stack, blocks_[i].size);
    }
    std::vector<NamedPart> parts;
    for (const auto& [purpose, entry] : found) {
      const auto& [part, blame] = entry;
      parts.push_back({purpose, part.count, part.categories, blame.Largest(sites_).site});
    }
    std::ranges::stable_sort(parts, std::greater(), &NamedPart::bytes);
    return parts;
  }

  // Without a line, all blocks.
  Inside Open(const std::optional<Holder>& users_line) {
    Inside inside{users_line.value_or(Holder{})};
    std::map<LineKey, Sums> lines;
    absl::flat_hash_map<StackId, Sums*> by_stack;
    for (size_t i = 0; i < blocks_.size(); ++i) {
      const Block& block = blocks_[i];
      const StackId stack = block.origin.stack;
      if (block.waiting()) continue;
      const auto [entry, added] = by_stack.try_emplace(stack);
      if (added && (!users_line || sites_.LineOf(stack) == sites_.LineOf(users_line->stack))) {
        entry->second = &SumsOf(stack, !users_line, lines);
      }
      if (entry->second == nullptr) continue;
      entry->second->holder += {.bytes = block.size, .count = 1};
      entry->second->by_name[NameOfBlock(i)] += block.size;
      inside.modules.Add(paths_.Of(block), block.size);
    }
    for (const auto& [key, sums] : lines) {
      const auto& [name, bytes] =
          *std::ranges::max_element(sums.by_name, {}, [](auto& each) { return each.second; });
      inside.lines.push_back({sums.holder, DescribeMainShare(name, bytes, sums.holder.bytes)});
    }
    std::ranges::stable_sort(inside.lines, std::greater(),
                             [](const LibraryLine& line) { return line.holder.bytes; });
    return inside;
  }

  // PyTorch's own lines are worth a list only if they tell the memory apart.
  bool SaysMore(const Inside& inside) const {
    uint64_t in_packages = 0;
    for (const LibraryLine& line : inside.lines) {
      const std::optional<CodeFrame>& frame = line.holder.site.frame;
      if (frame && sites_.KindOf(*frame) == CodeKind::kPackage) in_packages += line.holder.bytes;
    }
    if (inside.lines.size() < 2) return false;
    const bool is_deep = inside.modules.Parts().size() > 2;
    return in_packages > inside.holder.bytes / 2 || is_deep;
  }

 private:
  struct Sums {
    Holder holder;
    std::map<std::string_view, uint64_t> by_name;
  };

  // Among all blocks, a line of the user's says more than one of PyTorch's does.
  Sums& SumsOf(StackId stack, bool packages_only, std::map<LineKey, Sums>& lines) const {
    const std::optional<CodeFrame> frame =
        packages_only ? sites_.PackageLineOf(stack) : sites_.LibraryLineOf(stack);
    const LineKey key = frame ? LineKey{frame->file, frame->line, "", 0} : sites_.LineOf(stack);
    const Site site = frame ? Site{frame} : sites_.SiteOf(stack);
    return lines.try_emplace(key, Sums{{stack, site}}).first->second;
  }

  std::string_view NameOfBlock(size_t index) const {
    return purposes_[index] != Purpose::kNone
               ? PurposeName(purposes_[index])
               : NamesOf(categories_.CategoryOf(blocks_[index])).name;
  }

  const std::vector<Block>& blocks_;
  const Categories& categories_;
  Sites& sites_;
  std::vector<Purpose> purposes_;
  ModulePaths paths_;
};

}  // namespace

const Inside* Breakdown::InsideOf(const Site& site) const {
  const auto found = std::ranges::find_if(insides, [&](const Inside& inside) {
    const std::optional<CodeFrame>& frame = inside.holder.site.frame;
    return frame && site.frame && frame->file == site.frame->file &&
           frame->line == site.frame->line;
  });
  return found != insides.end() ? &*found : nullptr;
}

Breakdown BreakDown(const DeviceSnapshot& snapshot, const Categories& categories,
                    const ProcessInfo& info, Sites& sites, const LeakedBlocks& leaked) {
  if (!HasAllocatorsBlocks(snapshot)) return {};
  BlockOpener opener(snapshot, categories, info, sites, leaked);
  const Holders holders =
      FindHolders(snapshot, Layer::kAllocator, GroupBy::kLine, kLeastPartToOpen, sites);
  Breakdown breakdown{true, holders.total_bytes, opener.Parts()};
  for (const Holder& holder : holders.largest) {
    if (holder.bytes < holders.total_bytes / kLeastPartToOpen || !holder.site.frame) continue;
    Inside inside = opener.Open(holder);
    if (opener.SaysMore(inside)) breakdown.insides.push_back(std::move(inside));
  }
  return breakdown;
}

Inside LookInsideAll(const DeviceSnapshot& snapshot, const Categories& categories,
                     const ProcessInfo& info, Sites& sites) {
  if (!HasAllocatorsBlocks(snapshot)) return {};
  return BlockOpener(snapshot, categories, info, sites, {}).Open(std::nullopt);
}

// A twentieth of something else is not worth a word.
std::string DescribeMainShare(std::string_view name, uint64_t bytes, uint64_t total) {
  if (bytes == 0) return "";
  if (bytes >= total - (total / 20)) return std::string(name);
  return absl::StrCat(bytes > total / 2 ? "mostly " : "partly ", name);
}

}  // namespace vramshim
