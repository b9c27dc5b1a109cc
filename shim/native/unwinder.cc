#include "shim/native/unwinder.h"

#include <array>
#include <atomic>
#include <bit>

#include "recorder/hash.h"
#include "shim/system/peek.h"

namespace vramshim::shim::native {
namespace {

constexpr uintptr_t kPageSize = 4096;
constexpr size_t kCachedRules = 8192;

using RuleWords = std::array<uint64_t, 2>;

// `check` covers the key and the words, so that a torn entry matches nothing.
struct CachedRule {
  std::atomic<uint64_t> check;
  std::atomic<uint64_t> words[2];
};
constinit CachedRule cached_rules[kCachedRules] = {};

FrameRule RuleAt(const Module& module, uintptr_t instruction) {
  const uint64_t key = HashMix(module.key(), instruction);
  const auto check = [&](RuleWords words) { return HashMix(HashMix(key, words[0]), words[1]); };
  CachedRule& cached = cached_rules[key % kCachedRules];
  RuleWords words = {cached.words[0].load(std::memory_order_relaxed),
                     cached.words[1].load(std::memory_order_relaxed)};
  if (cached.check.load(std::memory_order_relaxed) != check(words)) [[unlikely]] {
    words = std::bit_cast<RuleWords>(ReadFrameRule(module, instruction));
    cached.words[0].store(words[0], std::memory_order_relaxed);
    cached.words[1].store(words[1], std::memory_order_relaxed);
    cached.check.store(check(words), std::memory_order_relaxed);
  }
  return std::bit_cast<FrameRule>(words);
}

}  // namespace

std::optional<uintptr_t> Unwinder::Locate(Base base, int64_t offset, uintptr_t cfa) const {
  if (base == Base::kCfa) return cfa + offset;
  if (base == Base::kStackPointer) return stack_pointer_ + offset;
  if (base == Base::kFramePointer && frame_pointer_ != 0) return frame_pointer_ + offset;
  return std::nullopt;
}

std::optional<uintptr_t> Unwinder::Load(std::optional<uintptr_t> address) {
  if (!address || *address < kPageSize || *address % sizeof(uintptr_t) != 0) return std::nullopt;
  if (*address / kPageSize != readable_page_) {
    // Unlike a thread's stack bounds, this also holds on a coroutine's stack.
    if (!IsReadable(*address)) return std::nullopt;
    readable_page_ = *address / kPageSize;
  }
  return *reinterpret_cast<const uintptr_t*>(*address);
}

bool Unwinder::Step() {
  if (!module_) return false;
  const FrameRule rule = RuleAt(*module_, instruction_);
  std::optional<uintptr_t> cfa = Locate(rule.cfa_base, rule.cfa_offset, 0);
  if (rule.cfa_is_saved) cfa = Load(cfa);
  // Only a signal can have come from another stack.
  if (!cfa || (*cfa <= stack_pointer_ && !rule.is_signal_frame)) return false;
  const std::optional<uintptr_t> next = Load(Locate(rule.return_base, rule.return_offset, *cfa));
  if (!next) return false;
  if (rule.frame_pointer_base != Base::kUnchanged) {
    frame_pointer_ =
        Load(Locate(rule.frame_pointer_base, rule.frame_pointer_offset, *cfa)).value_or(0);
  }
  stack_pointer_ = *cfa;
  // A return address may belong to the next line, or the next function.
  instruction_ = rule.is_signal_frame ? *next : *next - 1;
  if (!module_->Contains(instruction_)) module_ = Module::At(instruction_);
  return module_.has_value();
}

}  // namespace vramshim::shim::native
