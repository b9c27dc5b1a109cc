// Where CPython keeps what a stack needs, in bytes, for 64-bit builds that have the GIL.
#pragma once

#include <cstddef>
#include <cstring>

namespace vramshim::shim::python {

inline constexpr int kOldestMinor = 9;
inline constexpr int kNewestMinor = 15;

// The same in all versions.
inline constexpr size_t kObjectType = 8;
inline constexpr size_t kObjectLength = 16;  // Of bytes and str.
inline constexpr size_t kBytesData = 32;
inline constexpr size_t kStringState = 32;
inline constexpr size_t kTypeName = 24;
inline constexpr size_t kTypeBasicSize = 32;
inline constexpr size_t kTypeDealloc = 48;

struct Layout {
  int minor;
  size_t thread_frame;  // The top frame, or in 3.11 and 3.12 the _PyCFrame that points at it.
  size_t cframe_frame;
  size_t frame_previous, frame_code;
  size_t frame_instruction;  // An index up to 3.10, and then a pointer.
  size_t frame_owner;
  size_t code_file, code_name, code_first_line, code_line_table;
  size_t code_version, code_first_traceable, code_bytecode;
  size_t ascii_data, unicode_data;
};

// clang-format off
inline constexpr Layout kLayouts[] = {
    //   thread  frame           code                                 str
    { 9, 24, 0,  24, 32, 104, 0, 104, 112, 40, 120,  0,   0,   0,    48, 72},
    {10, 24, 0,  24, 32, 96,  0, 104, 112, 40, 120,  0,   0,   0,    48, 72},
    {11, 56, 8,  48, 32, 56, 69, 112, 120, 72, 136,  0, 168, 184,    48, 72},
    {12, 56, 0,   8,  0, 56, 70, 112, 120, 68, 136, 92, 176, 192,    40, 56},
    {13, 72, 0,   8,  0, 56, 70, 112, 120, 68, 136, 92, 184, 200,    40, 56},
    {14, 72, 0,   8,  0, 56, 74, 112, 120, 68, 136, 92, 192, 208,    40, 56},
    {15, 72, 0,   8,  0, 56, 74, 112, 120, 68, 136, 92, 192, 208,    40, 56},
};
// clang-format on

constexpr const Layout& LayoutOf(int minor) { return kLayouts[minor - kOldestMinor]; }

// Any of the interpreter's structures.
using Object = const char*;

template <typename T = Object>
[[gnu::always_inline]] inline T Read(Object object, size_t offset) {
  T value;
  std::memcpy(static_cast<void*>(&value), object + offset, sizeof(T));
  return value;
}

inline bool HasLayout(Object code_type, const Layout& layout) {
  if (std::strcmp(Read(code_type, kTypeName), "code") != 0) return false;
  return layout.minor < 11 || Read<size_t>(code_type, kTypeBasicSize) == layout.code_bytecode;
}

}  // namespace vramshim::shim::python
