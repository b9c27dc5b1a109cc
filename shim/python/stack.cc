#include "shim/python/stack.h"

#include <atomic>
#include <bit>
#include <cstddef>
#include <utility>

#include "recorder/definitions.h"
#include "recorder/hash.h"
#include "shim/python/code.h"
#include "shim/python/interpreter.h"

namespace vramshim::shim::python {
namespace {

constexpr size_t kMaxDepth = 512;
constexpr uint64_t kStackSeed = 0x7079737461636b00;
constexpr uint64_t kPrefixSeed = 0x7079707265666978;
constexpr uint8_t kOwnedByGenerator = 1;
constexpr uint8_t kOwnedByInterpreter = 3;  // And higher.

// A template, so that the walk has its offsets as constants.
template <int kMinor>
class Frames {
 public:
  static Object Top() {
    // Finalisation frees other threads' frames, even while those threads run.
    if (interpreter.is_finalizing.load(std::memory_order_relaxed)() != 0) return nullptr;
    const Object thread = interpreter.this_thread_state.load(std::memory_order_relaxed)();
    if (thread == nullptr) return nullptr;
    const Object top = Read(thread, kLayout.thread_frame);
    constexpr bool kHasCFrame = kMinor == 11 || kMinor == 12;
    return kHasCFrame && top != nullptr ? Read(top, kLayout.cframe_frame) : top;
  }

  static Stack Capture(format::Id parent, Object boundary) {
    const Object top = Top();
    // Frames go to two hashes in turn, so that none waits for the multiplication before it.
    uint64_t one = HashMix(kStackSeed, parent);
    uint64_t other = HashMix(kStackSeed, UINT64_MAX);
    const auto add = [&](Object frame, size_t) {
      one = std::exchange(other, WithFrame(one, frame));
    };
    const size_t depth = boundary == nullptr ? Walk(top, nullptr, add) : Walk(top, boundary, add);
    if (depth == 0) return {parent, 0};
    const uint64_t hash = HashMix(std::rotl(one, 23), other);
    format::Id id = recorder::Lookup(hash);
    if (id == 0) [[unlikely]] {
      id = Define(parent, top, boundary);
      if (id != 0) recorder::Remember(hash, id);
    }
    return {id, hash};
  }

 private:
  static constexpr Layout kLayout = LayoutOf(kMinor);

  template <typename Visit>
  [[gnu::always_inline]] static size_t Walk(Object frame, Object boundary, Visit visit) {
    size_t depth = 0;
#pragma GCC unroll 2
    for (; frame != nullptr && frame != boundary; frame = Read(frame, kLayout.frame_previous)) {
      if (kMinor >= 12 && Owner(frame) >= kOwnedByInterpreter) [[unlikely]] {
        continue;
      }
      visit(frame, depth);
      if (++depth == kMaxDepth) break;
    }
    return depth;
  }

  static uint8_t Owner(Object frame) { return Read<uint8_t>(frame, kLayout.frame_owner); }

  static Object Code(Object frame) {
    const Object code = Read(frame, kLayout.frame_code);
    constexpr uintptr_t kTagBits = kMinor >= 14 ? 3 : 0;
    return code - (reinterpret_cast<uintptr_t>(code) & kTagBits);
  }

  // In bytes.
  static int64_t Offset(Object frame) {
    if constexpr (kMinor >= 11) {
      return Read(frame, kLayout.frame_instruction) - (Code(frame) + kLayout.code_bytecode);
    }
    return int64_t{Read<int32_t>(frame, kLayout.frame_instruction)} * (kMinor == 10 ? 2 : 1);
  }

  // Tells an instruction from all others, those of dead code at the same address included.
  static uint64_t WithFrame(uint64_t hash, Object frame) {
    const Object code = Code(frame);
    const uint32_t life = kMinor >= 12 ? Read<uint32_t>(code, kLayout.code_version)
                                       : DeathsAt(code).load(std::memory_order_relaxed);
    // Before 3.11 bytecode lies elsewhere, so an offset could reach into the next code object.
    const uint64_t place = kMinor >= 11 ? Read<uint64_t>(frame, kLayout.frame_instruction)
                                        : reinterpret_cast<uintptr_t>(code) ^
                                              std::rotr(static_cast<uint64_t>(Offset(frame)), 17);
    return HashMixBoth(hash, place, life);
  }

  // Python's own tracebacks leave out a frame that is still being set up.
  static bool IsShown(Object frame) {
    const Object code = Code(frame);
    if (Read(code, kObjectType) != interpreter.code_type.load(std::memory_order_relaxed)) {
      return false;
    }
    return kMinor < 11 || Owner(frame) == kOwnedByGenerator ||
           Offset(frame) >= int64_t{2} * Read<int32_t>(code, kLayout.code_first_traceable);
  }

  // Every prefix is remembered, so a new stack decodes only the frames that are new.
  [[gnu::noinline]] static format::Id Define(format::Id parent, Object top, Object boundary) {
    Object frames[kMaxDepth];
    size_t depth = Walk(top, boundary, [&](Object frame, size_t at) { frames[at] = frame; });
    uint64_t prefix = HashMix(kPrefixSeed, parent);
    while (depth-- > 0) {
      const Object frame = frames[depth];
      if (!IsShown(frame)) continue;
      prefix = WithFrame(prefix, frame);
      format::Id id = recorder::Lookup(prefix);
      if (id == 0) {
        const Object code = Code(frame);
        const format::PythonFrame fields{
            .parent = parent,
            .function = InternUnicode(kLayout, Read(code, kLayout.code_name)),
            .file = InternUnicode(kLayout, Read(code, kLayout.code_file)),
            .line = LineAt(kLayout, code, Offset(frame))};
        if (fields.function == 0 || fields.file == 0) return 0;
        id = recorder::Intern(fields);
        if (id == 0) return 0;
        recorder::Remember(prefix, id);
      }
      parent = id;
    }
    return parent;
  }
};

struct Walker {
  Object (*top)();
  Stack (*capture)(format::Id parent, Object boundary);
};

template <int... kMinors>
constexpr Walker kWalkers[] = {{Frames<kMinors>::Top, Frames<kMinors>::Capture}...};

constexpr Walker kNoWalker = {[] { return Object{}; },
                              [](format::Id parent, Object) { return Stack{parent, 0}; }};
constinit std::atomic<const Walker*> found_walker = nullptr;

[[gnu::noinline]] const Walker& FindWalker() {
  constexpr const auto& kAll = kWalkers<9, 10, 11, 12, 13, 14, 15>;
  static_assert(std::size(kAll) == std::size(kLayouts));
  if (interpreter.minor.load(std::memory_order_relaxed) == kNotSought) FindInterpreter();
  const int minor = interpreter.minor.load(std::memory_order_acquire);
  if (minor < kOldestMinor) return kNoWalker;  // A Python may be loaded later.
  found_walker.store(&kAll[minor - kOldestMinor], std::memory_order_release);
  return kAll[minor - kOldestMinor];
}

const Walker& TheWalker() {
  const Walker* const walker = found_walker.load(std::memory_order_acquire);
  return walker != nullptr ? *walker : FindWalker();
}

}  // namespace

Stack CaptureStack(format::Id parent, Object boundary) {
  return TheWalker().capture(parent, boundary);
}

Object TopFrame() { return TheWalker().top(); }

}  // namespace vramshim::shim::python
