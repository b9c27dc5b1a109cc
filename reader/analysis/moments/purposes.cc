#include "reader/analysis/moments/purposes.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "reader/analysis/program/source_lines.h"
#include "reader/analysis/text/words.h"

namespace vramshim {
namespace {

struct PurposeNames {
  std::string_view name, key;
};
constexpr PurposeNames kPurposeNames[] = {{"leaked", "leaked"},
                                          {"logits", "logits"},
                                          {"KV cache", "kv_cache"},
                                          {"autocast's copies of weights", "weight_copies"},
                                          {"gathered predictions", "predictions"},
                                          {"", ""}};

// A loss also makes tensors of the size of its labels.
constexpr uint64_t kLeastPartOfLogits = 16;
// Below this, or if there are more of them, tensors with the size of the logits have it by chance.
constexpr uint64_t kTellingSize = 64 << 20;
constexpr size_t kMostCopiesOfLogits = 3;

// What a stack says by itself.
class PurposeReader {
 public:
  PurposeReader(CodeTable& code, const ProcessInfo& info, Sites& sites)
      : code_(code), info_(info), sites_(sites) {}

  Purpose Of(StackId stack) {
    const auto [entry, added] = purposes_.try_emplace(stack);
    if (added) entry->second = Read(stack);
    return entry->second;
  }

 private:
  Purpose Read(StackId stack) {
    const Code code = code_.OfStack(stack);
    if (code.Has(kGathersPredictions)) return Purpose::kPredictions;
    if (code.Has(kExtendsCache)) return Purpose::kKvCache;
    if (code.Has(kComputesLoss) || code_.OfStack(code.forward_stack).Has(kComputesLoss)) {
      return Purpose::kLogits;
    }
    if (code.Has(kInAutogradNode)) return Purpose::kNone;
    // The line's own words count only if it made the tensor itself, or had one layer make it.
    int layers = 0;
    for (const CodeFrame& frame : sites_.RecordedFrames(stack)) {
      if (frame.role != FrameRole::kPython) continue;
      if (sites_.KindOf(frame) <= CodeKind::kPackage) {
        return layers <= 1 ? ByWords(frame, layers == 1) : Purpose::kNone;
      }
      layers += static_cast<int>(frame.function.ends_with("forward"));
    }
    return Purpose::kNone;
  }

  Purpose ByWords(const CodeFrame& frame, bool calls_layer) {
    const auto [entry, added] = lines_.try_emplace({frame.file, frame.line});
    if (added) {
      const std::optional<SourceLine> line = ReadSourceLine(frame, info_);
      if (line && !line->changed_since_run) {
        entry->second = absl::AsciiStrToLower(line->text.substr(0, line->text.find('#')));
      }
    }
    const std::string_view line = entry->second;
    const size_t sign = line.find(" = ");
    if ((sign != line.npos && line.substr(0, sign).ends_with("logits")) ||
        (calls_layer && absl::StrContains(line, "lm_head("))) {
      return Purpose::kLogits;
    }
    const bool makes_cache =
        ContainsAny(frame.function, {"kv_cache", "KVCache"}) ||
        (ContainsAny(line, {"cat(", "zeros(", "empty("}) &&
         ContainsAny(line, {"kv_cache", "k_cache", "v_cache", "key_cache", "value_cache", "cache_k",
                            "cache_v", "past_k", "past_v", "layer_past"}));
    return makes_cache && !calls_layer ? Purpose::kKvCache : Purpose::kNone;
  }

  CodeTable& code_;
  const ProcessInfo& info_;
  Sites& sites_;
  absl::flat_hash_map<StackId, Purpose> purposes_;
  std::map<std::pair<std::string_view, uint32_t>, std::string> lines_;
};

bool IsOfAPass(Category category) {
  return category == Category::kActivation || category == Category::kTemporary;
}

// Keeps the name for the large tensors, and gives it to their copies in another type, which a
// wrapper around the model may have made.
void SettleLogits(const std::vector<Block>& blocks, const Categories& categories,
                  std::vector<Purpose>& purposes) {
  const auto size_of = [&](size_t i) {
    return IfKnown(blocks[i].requested).value_or(blocks[i].size);
  };
  uint64_t largest = 0;
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (purposes[i] == Purpose::kLogits) largest = std::max(largest, size_of(i));
  }
  std::vector<size_t> copies;
  for (size_t i = 0; i < blocks.size(); ++i) {
    const uint64_t size = size_of(i);
    if (purposes[i] == Purpose::kLogits && size < largest / kLeastPartOfLogits) {
      purposes[i] = Purpose::kNone;
    } else if (purposes[i] == Purpose::kNone && largest >= kTellingSize && !blocks[i].waiting() &&
               (size == largest || size == 2 * largest || 2 * size == largest) &&
               IsOfAPass(categories.CategoryOf(blocks[i]))) {
      copies.push_back(i);
    }
  }
  if (copies.size() > kMostCopiesOfLogits) return;
  for (const size_t i : copies) purposes[i] = Purpose::kLogits;
}

}  // namespace

std::string_view PurposeName(Purpose purpose) {
  return kPurposeNames[static_cast<size_t>(purpose)].name;
}

std::string_view PurposeKey(Purpose purpose) {
  return kPurposeNames[static_cast<size_t>(purpose)].key;
}

std::vector<Purpose> FindPurposes(const DeviceSnapshot& snapshot, const Categories& categories,
                                  const ProcessInfo& info, Sites& sites,
                                  const LeakedBlocks& leaked) {
  PurposeReader reader(categories.phases().code(), info, sites);
  const auto purpose_of = [&](const Block& block) {
    if (block.waiting()) return Purpose::kNone;
    if (leaked.contains(block.address)) return Purpose::kLeaked;
    if (categories.IsCopyOfWeights(block)) return Purpose::kWeightCopies;
    const Category category = categories.CategoryOf(block);
    const Purpose purpose = reader.Of(block.origin.stack);
    // A cache that is made in one piece may be made with the model.
    const bool fits = IsOfAPass(category) || category == Category::kUnknown ||
                      (purpose != Purpose::kLogits && category != Category::kWorkspace);
    return fits ? purpose : Purpose::kNone;
  };
  std::vector<Purpose> purposes(snapshot.blocks.size());
  std::ranges::transform(snapshot.blocks, purposes.begin(), purpose_of);
  SettleLogits(snapshot.blocks, categories, purposes);
  return purposes;
}

}  // namespace vramshim
