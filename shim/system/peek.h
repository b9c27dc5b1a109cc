// Reading memory that another thread may unmap at any moment, as when it unloads a library.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace vramshim::shim {

// Whether the word at `address` is mapped and readable now. Changes errno.
bool IsReadable(uintptr_t address);

// Copies until `size` bytes are done or a page is missing, and returns how many. Keeps errno.
size_t PeekBytes(void* to, const void* from, size_t size);

template <typename Value>
std::optional<Value> Peek(const Value* from) {
  Value value;
  if (PeekBytes(static_cast<void*>(&value), static_cast<const void*>(from), sizeof value) !=
      sizeof value) {
    return std::nullopt;
  }
  return value;
}

// The start of a C string, in `buffer`, where it also ends in a zero. Empty if it is unreadable.
template <size_t kSize>
std::string_view PeekText(const char* from, char (&buffer)[kSize]) {
  buffer[PeekBytes(buffer, from, kSize - 1)] = '\0';
  return buffer;
}

bool PeekedTextEquals(const char* from, const char* expected);

}  // namespace vramshim::shim
