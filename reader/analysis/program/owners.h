// Whose memory a driver allocation is. Only the recorded paths are used, so this needs no binary.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string_view>

#include "reader/input/symbols.h"

namespace vramshim {

enum class OwnerKind : uint8_t {
  kUnknown,    // No stack was recorded.
  kNvidia,     // NCCL, cuBLAS, cuDNN and their kin.
  kFramework,  // PyTorch, TensorFlow, JAX, CuPy, RMM or Umpire, each of which keeps a pool.
  kPackage,    // Another installed Python package, by its import name.
  kUser,       // Any other library, program or script, by its file name.
};

struct Owner {
  OwnerKind kind = OwnerKind::kUnknown;
  std::string_view name = "unknown";  // A constant, or text of the Symbols.

  friend auto operator<=>(const Owner&, const Owner&) = default;
};

// The names of the frameworks.
namespace framework {
inline constexpr std::string_view kPyTorch = "PyTorch";
inline constexpr std::string_view kTensorFlow = "TensorFlow";
inline constexpr std::string_view kJax = "JAX/XLA";
inline constexpr std::string_view kCuPy = "CuPy";
inline constexpr std::string_view kRmm = "RMM";
inline constexpr std::string_view kUmpire = "Umpire";
}  // namespace framework

// Nothing for code that only passes others' requests on: the driver, the runtime, the C and C++
// libraries, the interpreter and its bindings to CUDA.
std::optional<Owner> OwnerOfModule(std::string_view path);

// That of the innermost frame that has one. Python frames count too, for calls through ctypes.
Owner OwnerOfStack(const Symbols& symbols, StackId stack);

}  // namespace vramshim
