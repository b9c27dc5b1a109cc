#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace vramshim {

// Folds a word and a small number into a running hash, which must have begun with HashMix.
constexpr uint64_t HashMixBoth(uint64_t hash, uint64_t word, uint32_t number) {
  const __uint128_t product =
      __uint128_t{hash ^ word} * (0x8bb84b93962eacc9 + (uint64_t{number} * 2));
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

// Folds a word into a running hash. Not proof against chosen input.
constexpr uint64_t HashMix(uint64_t hash, uint64_t word) {
  return HashMixBoth(hash ^ 0x2d358dccaa6c78a5, word, 0);
}

inline uint64_t HashText(std::string_view text) {
  uint64_t hash = HashMix(0, text.size());
  uint64_t word = 0;
  for (; text.size() >= sizeof(word); text.remove_prefix(sizeof(word))) {
    std::memcpy(&word, text.data(), sizeof(word));
    hash = HashMix(hash, word);
  }
  if (text.empty()) return hash;
  word = 0;
  for (size_t at = text.size(); at-- > 0;) word = word << 8 | static_cast<uint8_t>(text[at]);
  return HashMix(hash, word);
}

}  // namespace vramshim
