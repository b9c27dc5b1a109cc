// Writes Python's pickle format: data only, in the opcodes that PyTorch's viewer knows.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"

namespace vramshim {

class PickleWriter {
 public:
  using Body = absl::FunctionRef<void()>;

  explicit PickleWriter(std::ostream& out);
  // Call after the one top-level value.
  void Finish();

  void Number(uint64_t number);
  void Bool(bool flag);
  // Equal strings are written once. As a dict's key, it is followed by its value.
  PickleWriter& String(std::string_view text);
  void Pair(uint64_t first, uint64_t second);
  void Dict(Body keys_and_values);
  // `items` calls Item for each.
  void List(Body items);
  void Item(Body value);
  // Writes the value only if `memo` is still 0, and otherwise refers to it.
  void Shared(uint32_t& memo, Body value);

 private:
  void Put(char opcode, uint64_t argument, int bytes);

  std::ostream& out_;
  std::string pending_;
  absl::flat_hash_map<std::string, uint32_t> strings_;
  uint32_t memos_ = 0;
  size_t batched_items_ = 0;  // Of the innermost list.
};

}  // namespace vramshim
