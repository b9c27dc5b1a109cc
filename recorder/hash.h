#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace vramshim {

// Folds a word into a running hash. Not proof against chosen input.
constexpr uint64_t HashMix(uint64_t hash, uint64_t word) {
  const __uint128_t product = __uint128_t{hash ^ word ^ 0x2d358dccaa6c78a5} * 0x8bb84b93962eacc9;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

inline uint64_t HashText(std::string_view text) {
  uint64_t hash = HashMix(0, text.size());
  for (size_t at = 0; at < text.size(); at += 8) {
    uint64_t word = 0;
    std::memcpy(&word, text.data() + at, text.size() - at < 8 ? text.size() - at : 8);
    hash = HashMix(hash, word);
  }
  return hash;
}

}  // namespace vramshim
