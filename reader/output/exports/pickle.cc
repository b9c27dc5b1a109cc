#include "reader/output/exports/pickle.h"

#include <bit>
#include <ostream>
#include <utility>

#include "reader/output/style/unicode.h"

namespace vramshim {
namespace {

constexpr char kProto = '\x80';
constexpr char kStop = '.';
constexpr char kMark = '(';
constexpr char kNewTrue = '\x88';
constexpr char kNewFalse = '\x89';
constexpr char kBinInt = 'J';
constexpr char kBinInt1 = 'K';
constexpr char kLong1 = '\x8a';
constexpr char kBinUnicode = 'X';
constexpr char kTuple2 = '\x86';
constexpr char kEmptyDict = '}';
constexpr char kSetItems = 'u';
constexpr char kEmptyList = ']';
constexpr char kAppends = 'e';
constexpr char kLongBinPut = 'r';
constexpr char kBinGet = 'h';
constexpr char kLongBinGet = 'j';

constexpr int kProtocol = 4;
// The viewer passes a batch as one call's arguments.
constexpr size_t kItemsInBatch = 1000;
constexpr size_t kPendingBytes = 1 << 16;

}  // namespace

PickleWriter::PickleWriter(std::ostream& out) : out_(out) { Put(kProto, kProtocol, 1); }

void PickleWriter::Finish() { out_ << pending_ << kStop; }

void PickleWriter::Put(char opcode, uint64_t argument, int bytes) {
  pending_ += opcode;
  for (; bytes > 0; --bytes, argument >>= 8) pending_ += static_cast<char>(argument);
}

void PickleWriter::Number(uint64_t number) {
  if (number <= UINT8_MAX) {
    Put(kBinInt1, number, 1);
  } else if (number <= INT32_MAX) {
    Put(kBinInt, number, 4);
  } else {
    const int bytes = (std::bit_width(number) / 8) + 1;  // With room for the sign.
    pending_ += kLong1;
    Put(static_cast<char>(bytes), number, bytes);
  }
}

void PickleWriter::Bool(bool flag) { pending_ += flag ? kNewTrue : kNewFalse; }

PickleWriter& PickleWriter::String(std::string_view text) {
  Shared(strings_[text], [&] {
    const std::string valid = ValidUtf8(text);
    Put(kBinUnicode, valid.size(), 4);
    pending_ += valid;
  });
  return *this;
}

void PickleWriter::Pair(uint64_t first, uint64_t second) {
  Number(first);
  Number(second);
  pending_ += kTuple2;
}

void PickleWriter::Dict(Body keys_and_values) {
  pending_ += {kEmptyDict, kMark};
  keys_and_values();
  pending_ += kSetItems;
}

void PickleWriter::List(Body items) {
  pending_ += kEmptyList;
  const size_t outer = std::exchange(batched_items_, 0);
  items();
  if (std::exchange(batched_items_, outer) != 0) pending_ += kAppends;
}

void PickleWriter::Item(Body value) {
  if (batched_items_ == 0) pending_ += kMark;
  value();
  batched_items_ = (batched_items_ + 1) % kItemsInBatch;
  if (batched_items_ == 0) pending_ += kAppends;
  if (pending_.size() < kPendingBytes) return;
  out_ << pending_;
  pending_.clear();
}

void PickleWriter::Shared(uint32_t& memo, Body value) {
  if (memo == 0) {
    value();
    Put(kLongBinPut, memos_, 4);
    memo = ++memos_;
  } else if (memo - 1 <= UINT8_MAX) {
    Put(kBinGet, memo - 1, 1);
  } else {
    Put(kLongBinGet, memo - 1, 4);
  }
}

}  // namespace vramshim
