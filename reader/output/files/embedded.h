// Reads a file that vramshim_embed, in cmake/embed.cmake, put into the program.
#pragma once

#include <string_view>

// Defines `std::string_view symbol()`. Use it in a named namespace. A zero byte follows the text.
#define VRAMSHIM_EMBEDDED(symbol)                                               \
  extern "C" const char vramshim_##symbol##_begin[], vramshim_##symbol##_end[]; \
  inline std::string_view symbol() {                                            \
    return {+vramshim_##symbol##_begin, +vramshim_##symbol##_end};              \
  }                                                                             \
  static_assert(true)
