#include "reader/analysis/compare/match_lines.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <ranges>
#include <set>
#include <span>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace vramshim {
namespace {

// An alignment then takes at most 16 MiB. Larger functions are paired by line number.
constexpr size_t kMaxTableCells = size_t{1} << 22;

using Lines = std::vector<HeldLine>;
using Files = std::set<std::string_view>;

CodeFrame FrameOf(const HeldLine& line) { return line.holder.site.frame.value_or(CodeFrame{}); }
uint64_t PlaceInFile(const CodeFrame& frame) {
  return frame.line != 0 ? frame.line : frame.address;
}

Files FilesOf(const Lines& lines) {
  Files files;
  for (const HeldLine& line : lines) {
    const CodeFrame frame = FrameOf(line);
    if (!frame.file.empty()) files.insert(frame.file);
  }
  return files;
}

using OldNames = std::map<std::string_view, std::string_view>;

// The last parts of a path. Nothing if it has fewer.
std::optional<std::string_view> LastParts(std::string_view path, size_t count) {
  size_t begin = path.size();
  for (; count != 0; --count) {
    if (begin == std::string_view::npos) return std::nullopt;
    begin = begin == 0 ? std::string_view::npos : path.rfind('/', begin - 1);
  }
  return path.substr(begin + 1);
}

// Pairs the files for which `ending_of` gives the same, and takes them out of both lists.
template <typename EndingOf>
void PairFiles(EndingOf ending_of, Files& before, Files& after, OldNames& names) {
  using Key = std::pair<std::string_view, std::optional<std::string_view>>;
  absl::flat_hash_map<Key, std::array<std::vector<std::string_view>, 2>> alike;
  for (size_t side = 0; side < 2; ++side) {
    for (const std::string_view file : (side == 0 ? before : after) | std::views::reverse) {
      if (const auto ending = ending_of(file)) {
        alike[{*ending, WithinPackages(file)}][side].push_back(file);
      }
    }
  }
  for (const auto& [key, sides] : alike) {
    for (size_t i = 0; i < std::min(sides[0].size(), sides[1].size()); ++i) {
      names[sides[1][i]] = sides[0][i];
      before.erase(sides[0][i]);
      after.erase(sides[1][i]);
    }
  }
}

// For each file of `after`, what it was called before. The longer the shared ending, the better.
OldNames MatchFiles(Files before, Files after) {
  constexpr size_t kMostPartsCompared = 32;
  OldNames names;
  PairFiles([](std::string_view file) { return std::optional(file); }, before, after, names);
  for (size_t count = kMostPartsCompared; count != 0; --count) {
    PairFiles([&](std::string_view file) { return LastParts(file, count); }, before, after, names);
  }
  // One file of the user's that went and one that came, as with train.py and train_v2.py.
  for (Files* files : {&before, &after}) {
    std::erase_if(*files, [](std::string_view file) { return WithinPackages(file).has_value(); });
  }
  if (before.size() == 1 && after.size() == 1) names[*after.begin()] = *before.begin();
  return names;
}

// The very same bytes outweigh all else, and a line keeps its callee more often than its number.
constexpr uint32_t kForSameBytes = 8;
constexpr uint32_t kForSameCallee = 3;

// Zero for two that cannot be the same line.
uint32_t Likeness(const HeldLine& one, const HeldLine& other) {
  const auto callee = [](const HeldLine& line) {
    return line.holder.site.library.value_or(CodeFrame{}).function;
  };
  const bool same_place = PlaceInFile(FrameOf(one)) == PlaceInFile(FrameOf(other));
  const bool same_callee = callee(one) == callee(other);
  if (!same_place && !same_callee) return 0;
  return (same_callee ? kForSameCallee : 0) + (same_place ? 1 : 0) +
         (one.holder.bytes == other.holder.bytes ? kForSameBytes : 0) +
         (one.holder.count == other.holder.count ? 1 : 0);
}

// The lines of one function, in both runs.
class Function {
 public:
  Function(const Lines& before, const Lines& after) : lines_{&before, &after} {}

  void Add(size_t side, size_t index) { left_[side].push_back(index); }

  void Match(bool same_code, std::vector<LinePair>& pairs) {
    for (size_t side = 0; side < 2; ++side) {
      std::ranges::sort(left_[side], {},
                        [&](size_t index) { return PlaceInFile(FrameOf((*lines_[side])[index])); });
    }
    if (same_code || left_[0].size() * left_[1].size() > kMaxTableCells) {
      PairEqual([](const HeldLine& line) { return std::optional(PlaceInFile(FrameOf(line))); },
                pairs);
    } else {
      PairEqual([](const HeldLine& line) { return line.source; }, pairs);
      Align(pairs);
    }
    for (const size_t index : left_[0]) pairs.push_back({index, std::nullopt});
    for (const size_t index : left_[1]) pairs.push_back({std::nullopt, index});
  }

 private:
  // Pairs those with a key that each side has just once.
  template <typename KeyOf>
  void PairEqual(KeyOf key_of, std::vector<LinePair>& pairs) {
    std::map<decltype(key_of(HeldLine{})), std::array<std::vector<size_t>, 2>> by_key;
    for (size_t side = 0; side < 2; ++side) {
      for (const size_t index : left_[side]) {
        by_key[key_of((*lines_[side])[index])][side].push_back(index);
      }
    }
    const size_t first = pairs.size();
    for (const auto& [key, sides] : by_key) {
      if (key && sides[0].size() == 1 && sides[1].size() == 1) {
        pairs.push_back({sides[0][0], sides[1][0]});
      }
    }
    TakeOut(std::span(pairs).subspan(first));
  }

  // The pairing with the most likeness that keeps the lines in order.
  void Align(std::vector<LinePair>& pairs) {
    const auto& [old_lines, new_lines] = left_;
    const size_t first = pairs.size();
    std::vector best(old_lines.size() + 1, std::vector<uint32_t>(new_lines.size() + 1));
    for (size_t i = 0; i < old_lines.size(); ++i) {
      for (size_t j = 0; j < new_lines.size(); ++j) {
        const uint32_t likeness = Likeness((*lines_[0])[old_lines[i]], (*lines_[1])[new_lines[j]]);
        best[i + 1][j + 1] = std::max({best[i][j] + likeness, best[i][j + 1], best[i + 1][j]});
      }
    }
    for (size_t i = old_lines.size(), j = new_lines.size(); i != 0 && j != 0;) {
      if (best[i][j] == best[i - 1][j]) {
        --i;
      } else if (best[i][j] == best[i][j - 1]) {
        --j;
      } else {
        pairs.push_back({old_lines[--i], new_lines[--j]});
      }
    }
    TakeOut(std::span(pairs).subspan(first));
  }

  void TakeOut(std::span<const LinePair> made) {
    for (size_t side = 0; side < 2; ++side) {
      absl::flat_hash_set<std::optional<size_t>> paired;
      for (const LinePair& pair : made) paired.insert(side == 0 ? pair.before : pair.after);
      std::erase_if(left_[side], [&](size_t index) { return paired.contains(index); });
    }
  }

  std::array<const Lines*, 2> lines_;
  std::array<std::vector<size_t>, 2> left_;  // Not yet paired.
};

}  // namespace

std::vector<LinePair> MatchLines(const Lines& before, const Lines& after, bool same_code) {
  OldNames old_names;
  if (!same_code) old_names = MatchFiles(FilesOf(before), FilesOf(after));
  std::map<std::pair<std::string_view, std::string_view>, Function> functions;
  for (size_t side = 0; side < 2; ++side) {
    const Lines& lines = side == 0 ? before : after;
    for (size_t index = 0; index < lines.size(); ++index) {
      CodeFrame frame = FrameOf(lines[index]);
      if (side == 1 && old_names.contains(frame.file)) frame.file = old_names[frame.file];
      functions.try_emplace({frame.file, frame.function}, before, after)
          .first->second.Add(side, index);
    }
  }
  std::vector<LinePair> pairs;
  for (auto& [name, function] : functions) function.Match(same_code, pairs);
  return pairs;
}

}  // namespace vramshim
