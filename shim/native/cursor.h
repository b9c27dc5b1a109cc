// Reads the encodings of .eh_frame from a bounded piece of memory.
#pragma once

#include <cstdint>
#include <cstring>

namespace vramshim::shim::native {

// A read past the end gives zero, and makes the cursor fail for good.
class Cursor {
 public:
  Cursor() = default;
  Cursor(uintptr_t at, uintptr_t end) : at_(at), end_(end) {}

  uintptr_t at() const { return at_; }
  uintptr_t left() const { return end_ - at_; }
  bool failed() const { return at_ == 0; }
  void Fail() { *this = {}; }

  // The next bytes, as a cursor of their own.
  Cursor Take(uint64_t size) {
    if (size > left()) Fail();
    if (failed()) return {};
    at_ += size;
    return {at_ - size, at_};
  }

  template <typename Number>
  Number Fixed() {
    Number number = 0;
    if (const Cursor bytes = Take(sizeof number); !bytes.failed()) {
      std::memcpy(&number, reinterpret_cast<const void*>(bytes.at_), sizeof number);
    }
    return number;
  }

  uint8_t Byte() { return Fixed<uint8_t>(); }
  uint64_t Unsigned() { return Leb128(false); }
  int64_t Signed() { return static_cast<int64_t>(Leb128(true)); }

  // In a DW_EH_PE encoding, absolute or relative to its own place. Never follows an indirect one.
  uintptr_t Pointer(uint8_t encoding) {
    constexpr uint8_t kRelationMask = 0x70;
    constexpr uint8_t kRelativeToItself = 0x10;
    if ((encoding & kRelationMask) > kRelativeToItself) Fail();
    const uintptr_t base = (encoding & kRelationMask) == kRelativeToItself ? at_ : 0;
    return base + Number(encoding);
  }

  // The same, as a plain number.
  uint64_t Number(uint8_t encoding) {
    enum Format : uint8_t { kWord, kUleb, kU16, kU32, kU64, kSleb = 9, kS16, kS32, kS64 };
    switch (encoding & 0x0f) {
      case kWord:
      case kU64:
      case kS64:
        return Fixed<uint64_t>();
      case kUleb:
        return Unsigned();
      case kSleb:
        return Signed();
      case kU16:
        return Fixed<uint16_t>();
      case kS16:
        return Fixed<int16_t>();
      case kU32:
        return Fixed<uint32_t>();
      case kS32:
        return Fixed<int32_t>();
      default:
        Fail();
        return 0;
    }
  }

 private:
  uint64_t Leb128(bool is_signed) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint8_t byte = Byte();
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte >= 0x80) continue;
      const bool is_negative = is_signed && (byte & 0x40) != 0 && shift + 7 < 64;
      return is_negative ? value | ~uint64_t{0} << (shift + 7) : value;
    }
    Fail();
    return 0;
  }

  uintptr_t at_ = 0;
  uintptr_t end_ = 0;
};

}  // namespace vramshim::shim::native
