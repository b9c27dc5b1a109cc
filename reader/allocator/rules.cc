#include "reader/allocator/rules.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace vramshim {
namespace {

using Divisions = decltype(AllocatorRules::divisions);

constexpr uint64_t kMiB = AllocatorRules::kMiB;
constexpr uint64_t kMinOwnSegment = 10 * kMiB;
constexpr uint64_t kOwnSegmentStep = 2 * kMiB;

size_t DivisionIndex(uint64_t mebibytes) {
  return std::min<size_t>(std::bit_width(mebibytes | 1), Divisions().size()) - 1;
}

std::pair<std::string_view, std::string_view> SplitAtColon(std::string_view text) {
  return absl::StrSplit(text, absl::MaxSplits(':', 1));
}

bool ParseDivisionCount(std::string_view text, uint32_t& count) {
  return absl::SimpleAtoi(text, &count) && (count == 0 || std::has_single_bit(count));
}

bool ParseDivisions(std::string_view text, Divisions& divisions) {
  uint32_t count = 0;
  if (!absl::ConsumePrefix(&text, "[")) {
    if (!ParseDivisionCount(text, count)) return false;
    divisions.fill(count);
    return true;
  }
  if (!absl::ConsumeSuffix(&text, "]")) return false;
  size_t next = 0;
  for (const std::string_view item : absl::StrSplit(text, ',')) {
    const auto [size, steps] = SplitAtColon(item);
    if (!ParseDivisionCount(steps, count)) return false;
    if (size == ">") {
      std::fill(divisions.begin() + next, divisions.end(), count);
      continue;
    }
    uint64_t mebibytes = 0;
    if (!absl::SimpleAtoi(size, &mebibytes) || !std::has_single_bit(mebibytes)) return false;
    const size_t index = DivisionIndex(mebibytes);
    if (next == 0) std::fill_n(divisions.begin(), index, count);
    divisions[index] = count;
    next = index + 1;
  }
  return true;
}

bool ParseMebibytes(std::string_view text, uint64_t least, uint64_t& bytes) {
  uint32_t mebibytes = 0;
  if (!absl::SimpleAtoi(text, &mebibytes)) return false;
  bytes = mebibytes * kMiB;
  return bytes >= least;
}

bool ParseFraction(std::string_view text, double& fraction) {
  return absl::SimpleAtod(text, &fraction) && fraction > 0 && fraction <= 1;
}

// Returns what is wrong with the option, if anything.
std::optional<std::string_view> Apply(std::string_view name, std::string_view value,
                                      AllocatorRules& rules) {
  const auto unless = [](bool valid, std::string_view complaint) {
    return valid ? std::nullopt : std::optional(complaint);
  };
  if (name == "expandable_segments") {
    rules.expandable_segments = value == "True";
    return unless(value == "True" || value == "False", "takes True or False");
  }
  if (name == "backend") {
    rules.uses_malloc_async = value == "cudaMallocAsync";
    return unless(rules.uses_malloc_async || value == "native", "takes native or cudaMallocAsync");
  }
  if (name == "max_split_size_mb" || name == "max_non_split_rounding_mb") {
    uint64_t& limit =
        name == "max_split_size_mb" ? rules.max_split_size : rules.max_non_split_rounding;
    return unless(ParseMebibytes(value, rules.large_segment, limit),
                  "takes a whole number, no less than a large segment (20 by default)");
  }
  if (name == "large_segment_size_mb") {
    return unless(ParseMebibytes(value, kMinOwnSegment + 1, rules.large_segment),
                  "takes a whole number above 10");
  }
  if (name == "garbage_collection_threshold") {
    double& threshold = rules.garbage_collection_threshold;
    return unless(ParseFraction(value, threshold) && threshold < 1,
                  "takes a number between 0 and 1");
  }
  if (name == "per_process_memory_fraction") {
    return unless(ParseFraction(value, rules.memory_fraction), "takes a number above 0, up to 1");
  }
  if (name == "roundup_power2_divisions") {
    return unless(ParseDivisions(value, rules.divisions),
                  "takes a power of two, or a list of them such as [256:1,512:2,>:4]");
  }
  const bool changes_no_size =
      name.starts_with("pinned_") || name.starts_with("release_lock_on_") ||
      name.starts_with("expandable_segments_reserve") ||
      name == "graph_capture_record_stream_reuse" || name == "throw_on_cudamalloc_oom";
  return unless(changes_no_size, "is not a known option");
}

}  // namespace

// At the commas that are outside brackets.
std::vector<std::string> SplitAllocatorOptions(std::string_view conf) {
  std::vector<std::string> options(1);
  bool in_brackets = false;
  for (const char c : conf) {
    if (c == '[' || c == ']') in_brackets = c == '[';
    if (c == ',' && !in_brackets) {
      options.emplace_back();
    } else if (!absl::ascii_isspace(c)) {
      options.back() += c;
    }
  }
  std::erase(options, "");
  return options;
}

absl::StatusOr<AllocatorRules> AllocatorRules::Parse(std::string_view conf) {
  AllocatorRules rules;
  for (const std::string& option : SplitAllocatorOptions(conf)) {
    const auto [name, value] = SplitAtColon(option);
    if (const auto complaint = Apply(name, value, rules)) {
      return absl::InvalidArgumentError(
          absl::StrCat("In the allocator setting '", option, "', ", name, " ", *complaint, "."));
    }
  }
  return rules;
}

uint64_t AllocatorRules::Round(uint64_t requested) const {
  if (requested <= kMinBlock) return kMinBlock;
  const uint64_t steps = divisions[DivisionIndex(requested / kMiB)];
  if (steps > 1 && requested > kMinBlock * steps) {
    return RoundUp(requested, std::bit_floor(requested) / steps);
  }
  return RoundUp(requested, kMinBlock);
}

uint64_t AllocatorRules::SegmentSize(uint64_t rounded) const {
  if (IsSmall(rounded)) return kSmallSegment;
  return rounded < kMinOwnSegment ? large_segment : RoundUp(rounded, kOwnSegmentStep);
}

uint64_t AllocatorRules::BlockSize(uint64_t rounded, uint64_t free_block,
                                   bool in_expandable_segment) const {
  if (free_block <= rounded) return rounded;
  const uint64_t rest = free_block - rounded;
  const bool splits = IsSmall(rounded) || in_expandable_segment
                          ? rest >= kMinBlock
                          : rounded < max_split_size && rest > kMaxSmallBlock;
  return splits ? rounded : free_block;
}

}  // namespace vramshim
