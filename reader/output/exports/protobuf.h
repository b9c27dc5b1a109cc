// Protocol Buffers' wire format, as far as writing it goes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "reader/output/style/unicode.h"

namespace vramshim {

class ProtoMessage {
 public:
  // For bool, enums and the integer types that are neither fixed nor zigzag.
  ProtoMessage& Number(uint32_t field, uint64_t value) {
    Varint(field << 3);
    Varint(value);
    return *this;
  }
  // Parsers refuse a string that is not UTF-8.
  ProtoMessage& Text(uint32_t field, std::string_view text) {
    return Delimited(field, ValidUtf8(text));
  }
  ProtoMessage& Message(uint32_t field, const ProtoMessage& message) {
    return Delimited(field, message.bytes_);
  }

  const std::string& bytes() const { return bytes_; }

 private:
  ProtoMessage& Delimited(uint32_t field, std::string_view bytes) {
    Varint(field << 3 | 2);
    Varint(bytes.size());
    bytes_ += bytes;
    return *this;
  }

  void Varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
  }

  std::string bytes_;
};

}  // namespace vramshim
