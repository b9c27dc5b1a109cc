// What a block can be for.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace vramshim {

// From the most to the least lasting, which is also a good order in which to stack them.
enum class Category : uint8_t {
  kParameter,  // And a module's buffers.
  kOptimizerState,
  kCommunication,
  kWorkspace,
  kGradient,
  kInput,
  kActivation,
  kTemporary,
  kUnknown,
};
inline constexpr size_t kCategoryCount = 9;

std::string_view CategoryName(Category category);  // "optimizer state", "gradients"
std::string_view CategoryKey(Category category);   // "optimizer_state", "gradient"

struct CategoryBytes {
  std::array<uint64_t, kCategoryCount> bytes = {};

  uint64_t& operator[](Category category) { return bytes[static_cast<size_t>(category)]; }
  uint64_t operator[](Category category) const { return bytes[static_cast<size_t>(category)]; }
  uint64_t total() const;
};

}  // namespace vramshim
