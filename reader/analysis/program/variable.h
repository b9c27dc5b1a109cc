// What keeps memory alive in a Python job, as the job itself answered. Plain data.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace vramshim {

enum class Hold : uint8_t {
  kVariable,  // The path leads to the tensor.
  kGraph,     // The path leads to a tensor whose autograd graph keeps it.
  kGarbage,   // Only a cycle does, which gc.collect() would free.
  kUnwound,   // Only the failing expression did, and it was freed as the exception rose.
  kNative,    // No Python object leads to it, so C++ code holds it.
  kUnknown,   // No walk says.
};

// The blocks that one path holds in one way.
struct Variable {
  std::string path;  // Such as "trainer.seen[*]". Empty unless `hold` is one of the first two.
  Hold hold = Hold::kUnknown;
  uint64_t bytes = 0;
  uint64_t blocks = 0;
  std::string shape, dtype;    // Each is empty unless all of the tensors share it.
  std::string other_path;      // Holds most of them too, so dropping `path` alone would not do.
  bool is_small_view = false;  // Most bytes belong to storages far larger than their tensors.
  bool has_graph = false;      // Most bytes belong to tensors that have a grad_fn.
};

std::string_view HoldKey(Hold hold);  // "variable", "graph", "garbage", "unwound", "native"
// "trainer.seen[*]", "the autograd graph of total" or "garbage in reference cycles".
std::string NameOf(const Variable& variable);
// "2,800 x float32 [4, 32, 32768]" or "644 blocks".
std::string DescribeTensors(const Variable& variable);
// About views and other holders. Usually empty.
std::string RemarksOn(const Variable& variable);
// "trainer.seen[*]: 2,800 x float32 [4, 32, 32768] = 43.75 GiB", and then any remarks.
std::string DescribeVariable(const Variable& variable);

}  // namespace vramshim
