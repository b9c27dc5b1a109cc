#include "reader/input/torch_snapshot/pickle.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "reader/input/import/large_array.h"

namespace vramshim::pickle {
namespace {

// Named as in Python's pickletools.
enum Opcode : uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kBinBytes = 'B',
  kShortBinBytes = 'C',
  kBinFloat = 'G',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kBinInt2 = 'M',
  kNone = 'N',
  kBinString = 'T',
  kShortBinString = 'U',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kDict = 'd',
  kAppends = 'e',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kList = 'l',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProto = 0x80,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kNewTrue = 0x88,
  kNewFalse = 0x89,
  kLong1 = 0x8a,
  kShortBinUnicode = 0x8c,
  kBinUnicode8 = 0x8d,
  kBinBytes8 = 0x8e,
  kEmptySet = 0x8f,
  kAddItems = 0x90,
  kFrozenSet = 0x91,
  kMemoize = 0x94,
  kFrame = 0x95,
  kByteArray8 = 0x96,
};

// GLOBAL, INST, OBJ, REDUCE, BUILD, the two PERSIDs, NEWOBJ, the three EXTs, NEWOBJ_EX,
// STACK_GLOBAL.
constexpr std::string_view kOpcodesThatRunCode = "cioRbPQ\x81\x82\x83\x84\x92\x93";

constexpr size_t kWindowBytes = size_t{64} << 10;  // Leaves room in the cache.
constexpr size_t kMaxFixedBytes = 9;               // An opcode and the argument that is not text.
constexpr size_t kMaxUnfinished = size_t{1} << 16;
constexpr size_t kLongestRun = 2048;
constexpr size_t kKnownRuns = 8192;
constexpr size_t kMaxMemoGap = 256;
constexpr size_t kNotMemoised = ~size_t{0};

template <typename Number>
Number Load(const char* at) {
  Number number;
  std::memcpy(&number, at, sizeof(Number));
  return number;
}

struct Refusal {
  std::string message;
};

[[noreturn]] void RefuseAsDamaged(std::string_view what) {
  throw Refusal{absl::StrCat("is a damaged pickle: ", what, ". Copy or dump it again.")};
}

[[noreturn]] void RefuseAsTooLarge(size_t limit, std::string_view what) {
  throw Refusal{absl::StrCat("is past the limit of ", limit, " ", what,
                             ". Dump it again with fewer max_entries.")};
}

[[noreturn]] void RefuseAsCut() {
  throw Refusal{
      "ends early, as if its dump or its copy was interrupted. A snapshot can only be read whole."};
}

// A list or dict that may still gain items. It lies on the stack exactly once.
struct Unfinished {
  Type type = Type::kList;
  size_t place = 0;
  size_t memo_index = kNotMemoised;
  std::vector<Value> items;
};

// The bytes of a list of plain values, from after its mark to its end.
struct KnownRun {
  std::string bytes;
  Value list;
};

class Parser {
 public:
  Parser(ByteReader& reader, Document& document, Folder& folder)
      : reader_(reader), document_(document), folder_(folder) {}

  Parsed Run() {
    while (true) {
      if (static_cast<size_t>(end_ - at_) < kMaxFixedBytes) [[unlikely]]
        Refill(kMaxFixedBytes);
      const auto opcode = Take<uint8_t>();
      if (opcode == kStop) return {Tail(1).front(), bytes_};
      Step(opcode);
    }
  }

 private:
  [[gnu::always_inline]] void Step(uint8_t opcode) {
    switch (opcode) {
      case kBinGet:
        Recall(Take<uint8_t>());
        return PushPlainValues();
      case kLongBinGet:
        Recall(Take<uint32_t>());
        return PushPlainValues();
      case kMemoize:
        return Memoise(memo_.size());
      case kBinPut:
        return Memoise(Take<uint8_t>());
      case kLongBinPut:
        return Memoise(Take<uint32_t>());
      case kBinInt1:
        return PushInteger(Take<uint8_t>());
      case kBinInt2:
        return PushInteger(Take<uint16_t>());
      case kBinInt:
        return PushInteger(int64_t{Take<int32_t>()});
      case kLong1:
        return PushLong(TakeBytes(Take<uint8_t>()));
      case kMark:
        if (marks_.size() == kMaxNesting) RefuseAsTooLarge(kMaxNesting, "levels of nesting");
        if (!stack_.empty() && IsUnfinished(stack_.back(), Type::kList)) return MarkInList();
        marks_.push_back(stack_.size());
        return PushPlainValues();
      case kEmptyDict:
        return Begin(Type::kDict);
      case kEmptyList:
      case kEmptySet:
        return Begin(Type::kList);
      case kAppend:
        return Extend(Type::kList, 1);
      case kAppends:
      case kAddItems:
        return Extend(Type::kList, CountFromMark());
      case kSetItem:
        return Extend(Type::kDict, 2);
      case kSetItems:
        return Extend(Type::kDict, CountFromMark());
      default:
        return StepRarely(opcode);
    }
  }

  void StepRarely(uint8_t opcode) {
    switch (opcode) {
      case kShortBinUnicode:
      case kShortBinBytes:
      case kShortBinString:
        return PushString(Take<uint8_t>());
      case kBinUnicode:
      case kBinBytes:
      case kBinString:
        return PushString(Take<uint32_t>());
      case kBinUnicode8:
      case kBinBytes8:
      case kByteArray8:
        return PushString(Take<uint64_t>());
      case kNone:
        return stack_.Add({});
      case kNewTrue:
      case kNewFalse:
        return PushInteger(opcode == kNewTrue ? 1 : 0);
      case kBinFloat:
        return stack_.Add(document_.AddWord(Type::kFloat, __builtin_bswap64(Take<uint64_t>())));
      case kEmptyTuple:
        return Gather(0);
      case kTuple1:
      case kTuple2:
      case kTuple3:
        return Gather(opcode - kTuple1 + 1);
      case kTuple:
      case kFrozenSet:
        return Gather(CountFromMark());
      case kList:
      case kDict:
        return BeginWith(opcode == kList ? Type::kList : Type::kDict, CountFromMark());
      case kProto:
      case kFrame:
        TakeBytes(opcode == kProto ? 1 : sizeof(uint64_t));
        return;
      default:
        RefuseOpcode(opcode);
    }
  }

  [[noreturn]] void RefuseOpcode(uint8_t opcode) const {
    if (kOpcodesThatRunCode.find(static_cast<char>(opcode)) != std::string_view::npos) {
      throw Refusal{
          "is a pickle that would run code if Python loaded it. Nothing was run. A snapshot from "
          "torch.cuda.memory._dump_snapshot() holds plain data only."};
    }
    RefuseAsDamaged(absl::StrCat("byte ", bytes_ - (end_ - at_) - 1, " is no opcode for data"));
  }

  // Tries to have `wanted` bytes at hand. Limits are checked here, once for each window.
  void Refill(size_t wanted) {
    if (document_.over_limit() || std::max(memo_.size(), stack_.size() + held_) > kMaxValues) {
      RefuseAsTooLarge(kMaxValues, "values and 1 GiB of text");
    }
    if (input_ended_) return;
    const size_t left = end_ - at_;
    if (left != 0) std::memmove(window_.data(), at_, left);
    window_.resize(std::max(wanted, kWindowBytes));
    const absl::StatusOr<size_t> got = reader_.Read(std::span(window_).subspan(left));
    if (!got.ok()) throw absl::Status(got.status());
    bytes_ += *got;
    input_ended_ = left + *got < window_.size();
    at_ = window_.data();
    end_ = at_ + left + *got;
  }

  template <typename Number>
  Number Take() {
    if (static_cast<size_t>(end_ - at_) < sizeof(Number)) [[unlikely]]
      RefuseAsCut();
    return Load<Number>(std::exchange(at_, at_ + sizeof(Number)));
  }

  std::string_view TakeBytes(size_t count) {
    if (static_cast<size_t>(end_ - at_) < count) [[unlikely]] {
      Refill(count);
      if (static_cast<size_t>(end_ - at_) < count) RefuseAsCut();
    }
    return {std::exchange(at_, at_ + count), count};
  }

  void PushString(uint64_t length) {
    if (length > kMaxStringBytes) RefuseAsTooLarge(kMaxStringBytes, "bytes in one string");
    stack_.Add(document_.Intern(TakeBytes(length)));
  }

  void PushInteger(uint64_t bits) {
    stack_.Add(bits <= Value::kMaxPayload ? Value(Type::kInteger, bits)
                                          : document_.AddWord(Type::kWideInteger, bits));
  }

  void PushLong(std::string_view bytes) {
    // A ninth byte only keeps an unsigned 64-bit number positive.
    if (bytes.size() == sizeof(uint64_t) + 1 && bytes.back() == 0) bytes.remove_suffix(1);
    if (bytes.size() > sizeof(uint64_t)) return stack_.Add({});
    const bool negative = !bytes.empty() && static_cast<signed char>(bytes.back()) < 0;
    uint64_t bits = negative ? ~uint64_t{0} : 0;
    for (size_t i = bytes.size(); i-- > 0;) bits = bits << 8 | static_cast<uint8_t>(bytes[i]);
    PushInteger(bits);
  }

  [[gnu::always_inline]] void Memoise(size_t index) {
    if (stack_.empty()) RefuseAsDamaged("it memoises nothing");
    if (index > memo_.size() + kMaxMemoGap || index < memo_.size()) {
      RefuseAsDamaged("its memo is out of order");
    }
    if (const Value top = stack_.back(); top.type() == Type::kUnfinished) {
      size_t& memo_index = unfinished_[top.payload()].memo_index;
      if (std::exchange(memo_index, index) != kNotMemoised) RefuseAsDamaged("it memoises twice");
    }
    if (index != memo_.size()) {
      if (index > kMaxValues) RefuseAsTooLarge(kMaxValues, "values");
      while (memo_.size() < index) memo_.Add({});
    }
    memo_.Add(stack_.back());
  }

  [[gnu::always_inline]] void Recall(size_t index) {
    if (index >= memo_.size()) [[unlikely]]
      RefuseAsDamaged("it refers to a value that it lacks");
    if (memo_[index].type() == Type::kUnfinished) [[unlikely]]
      Finish(memo_[index]);
    stack_.Add(memo_[index]);
  }

  // Nearly all of a snapshot is runs of references and small numbers. This takes as many of them
  // as need no second look, and leaves the rest to Step.
  void PushPlainValues() {
    constexpr ptrdiff_t kLongest = 10;
    if (end_ - at_ < kLongest) return;
    const char* at = at_;
    const char* const stop = at + std::min<ptrdiff_t>(end_ - at - kLongest, kLongestRun);
    const std::span<const Value> memo = memo_.From(0);
    Value* const first = stack_.Room(kLongestRun / 2);
    Value* out = first;
    while (at < stop) {
      const auto opcode = static_cast<uint8_t>(*at);
      const auto word = Load<uint32_t>(at + 1);
      static_assert(kLongBinGet == (kBinGet | 2));
      if ((opcode | 2) == kLongBinGet) {  // The two widths alternate unpredictably.
        const uint32_t is_long = (opcode >> 1) & 1;
        const uint32_t index = word & (0xff | -is_long);
        if (index >= memo.size() || memo[index].type() == Type::kUnfinished) break;
        *out++ = memo[index];
        at += 2 + (3 * is_long);
      } else if (opcode == kBinInt1) {
        *out++ = {Type::kInteger, word & 0xff};
        at += 2;
      } else if (opcode == kBinInt && word <= INT32_MAX) {
        *out++ = {Type::kInteger, word};
        at += 5;
      } else if (const uint32_t size = word & 0xff;
                 opcode == kLong1 && size - 1 < 7 && Load<int8_t>(at + 1 + size) >= 0) {
        *out++ = {Type::kInteger, Load<uint64_t>(at + 2) & ((uint64_t{1} << (8 * size)) - 1)};
        at += 2 + size;
      } else {
        break;
      }
    }
    at_ = at;
    stack_.SetSize(stack_.size() + (out - first));
  }

  // Each entry has a list of frames, and most are spelt as an earlier one was. What a reference
  // names never changes, so equal bytes make an equal list.
  void MarkInList() {
    const std::string_view ahead(at_, std::min<size_t>(end_ - at_, kLongestRun));
    const Value handle = stack_.back();
    const bool is_whole = unfinished_[handle.payload()].items.empty();
    // The byte may also be part of an index, so this is a key and not the run's end.
    KnownRun& run = runs_[absl::HashOf(ahead.substr(0, ahead.find(kAppends))) % kKnownRuns];
    if (is_whole && !run.bytes.empty() && ahead.starts_with(run.bytes)) {
      at_ += run.bytes.size();
      if (NextOpcodeFinishes(Type::kList, stack_.size())) return Replace(handle, run.list);
      at_ = ahead.data();
    }
    marks_.push_back(stack_.size());
    PushPlainValues();
    if (at_ == end_ || *at_ != kAppends) return;
    ++at_;
    Extend(Type::kList, CountFromMark());
    if (stack_.back().type() == Type::kUnfinished) return;
    run.bytes.assign(ahead.data(), at_);
    run.list = stack_.back();
  }

  size_t CountFromMark() {
    if (marks_.empty() || marks_.back() > stack_.size()) RefuseAsDamaged("a mark is missing");
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return count;
  }

  // The top of the stack, finished, since nothing adds to a value once it is an item.
  std::span<const Value> Tail(size_t count) {
    if (count > stack_.size()) RefuseAsDamaged("a value is missing");
    const size_t first = stack_.size() - count;
    while (!places_.empty() && places_.back() >= first) {
      if (const Value value = stack_[places_.back()]; value.type() == Type::kUnfinished) {
        Finish(value);
      }
      places_.pop_back();
    }
    return stack_.From(first);
  }

  [[gnu::always_inline]] void Begin(Type type) {
    // A list or a dict is never a key, so a dict that comes before one is complete. This keeps
    // a writer that does not batch its items from leaving a million unfinished.
    if (!stack_.empty() && (marks_.empty() || marks_.back() != stack_.size()) &&
        IsUnfinished(stack_.back(), Type::kDict)) {
      Tail(1);
    }
    if (spare_.empty()) {
      if (unfinished_.size() == kMaxUnfinished) {
        RefuseAsTooLarge(kMaxUnfinished, "containers that are open at once");
      }
      spare_.push_back(unfinished_.size());
      unfinished_.emplace_back();
    }
    Unfinished& container = unfinished_[spare_.back()];
    container.type = type;
    container.place = stack_.size();
    container.memo_index = kNotMemoised;
    places_.push_back(stack_.size());
    stack_.Add({Type::kUnfinished, spare_.back()});
    spare_.pop_back();
  }

  void BeginWith(Type type, size_t count) {
    const std::span<const Value> tail = Tail(count);
    const std::vector<Value> items(tail.begin(), tail.end());
    stack_.SetSize(stack_.size() - count);
    Begin(type);
    for (const Value item : items) stack_.Add(item);
    Extend(type, count);
  }

  bool IsUnfinished(Value value, Type type) const {
    return value.type() == Type::kUnfinished && unfinished_[value.payload()].type == type;
  }

  void Extend(Type type, size_t count) {
    const std::span<const Value> items = Tail(count);
    const size_t rest = stack_.size() - count;
    if (rest == 0 || !IsUnfinished(stack_[rest - 1], type)) {
      RefuseAsDamaged("it adds to something that holds itself, or is no list or dict");
    }
    if (type == Type::kDict && count % 2 != 0) RefuseAsDamaged("a key has no value");
    const Value handle = stack_[rest - 1];
    std::vector<Value>& target = unfinished_[handle.payload()].items;
    if (target.empty() && NextOpcodeFinishes(type, rest)) {
      Replace(handle, Store(type, items));  // Which saves copying them.
    } else {
      target.insert(target.end(), items.begin(), items.end());
      held_ += count;
    }
    stack_.SetSize(rest);
  }

  // Whether it will finish the container on top of a stack of that height.
  bool NextOpcodeFinishes(Type type, size_t height) const {
    if (at_ == end_ || marks_.empty() || marks_.back() >= height) return false;
    const auto next = static_cast<uint8_t>(*at_);
    return next == kSetItems || next == kAppends || (next == kEmptyDict && type == Type::kDict);
  }

  void Gather(size_t count) {
    const Value tuple = Store(Type::kList, Tail(count));
    stack_.SetSize(stack_.size() - count);
    stack_.Add(tuple);
  }

  void Finish(Value handle) {
    Unfinished& container = unfinished_[handle.payload()];
    Replace(handle, Store(container.type, container.items));
    held_ -= container.items.size();
    container.items.clear();
  }

  void Replace(Value handle, Value finished) {
    const Unfinished& container = unfinished_[handle.payload()];
    stack_[container.place] = finished;
    if (container.memo_index != kNotMemoised) memo_[container.memo_index] = finished;
    spare_.push_back(handle.payload());
  }

  Value Store(Type type, std::span<const Value> items) {
    const Value folded = type == Type::kList ? folder_.FoldList(items) : folder_.FoldDict(items);
    return folded != Folder::kNotFolded ? folded : document_.AddContainer(type, items);
  }

  ByteReader& reader_;
  Document& document_;
  Folder& folder_;

  std::vector<char> window_;
  const char* at_ = nullptr;
  const char* end_ = nullptr;
  bool input_ended_ = false;
  uint64_t bytes_ = 0;

  LargeArray<Value> stack_;
  LargeArray<Value> memo_;
  std::vector<size_t> marks_;
  std::vector<size_t> places_;  // On the stack, of what is or was unfinished. Rising.
  std::vector<Unfinished> unfinished_;
  std::vector<size_t> spare_;               // Indices into unfinished_.
  std::vector<KnownRun> runs_{kKnownRuns};  // By hash. A newer one takes an older one's place.
  size_t held_ = 0;                         // Items of unfinished containers.
};

}  // namespace

bool LooksLikePickle(std::string_view head) {
  return head.size() > 2 && static_cast<uint8_t>(head[0]) == kProto && head[1] >= 2 && head[1] <= 5;
}

absl::StatusOr<Parsed> Parse(ByteReader& reader, Document& document, Folder& folder) {
  // Exceptions keep the checks out of the way of the loop, and go no further than here.
  try {
    return Parser(reader, document, folder).Run();
  } catch (const Refusal& refusal) {
    return absl::InvalidArgumentError(absl::StrCat(reader.path(), " ", refusal.message));
  } catch (const absl::Status& status) {
    return status;
  }
}

}  // namespace vramshim::pickle
