#include "reader/input/torch_snapshot/stacks.h"

#include <algorithm>
#include <initializer_list>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace vramshim::torch_snapshot {
namespace {

using Words = std::initializer_list<std::string_view>;

bool IsNative(std::string_view file, uint32_t line) {
  if (file.ends_with(".py") || file.starts_with('<')) return false;
  // Without debug information, the file is the binary and the line is an offset into it.
  constexpr uint32_t kMostLines = 100'000;
  const std::string_view name = file.substr(file.find_last_of("/\\") + 1);
  const bool is_binary =
      name.ends_with(".so") || absl::StrContains(name, ".so.") || line > kMostLines;
  return line == 0 || is_binary ||
         std::ranges::any_of(
             Words{"??", ".c", ".cc", ".cpp", ".cxx", ".cu", ".cuh", ".h", ".hpp", ".S"},
             [&](auto ending) { return file.ends_with(ending); });
}

bool IsMachinery(std::string_view function) {
  return std::ranges::any_of(Words{"torch::unwind::", "torch::CapturedTraceback::",
                                   "torch::cuda::(anonymous namespace)::gather", "Py", "_Py"},
                             [&](auto start) { return function.starts_with(start); });
}

// From "torch::autograd::generated::MmBackward0::apply(...)".
std::optional<std::string_view> AutogradNodeOf(std::string_view function) {
  if (!absl::ConsumePrefix(&function, "torch::autograd::")) return std::nullopt;
  absl::ConsumePrefix(&function, "generated::");
  const size_t end = function.find("::");
  if (end == function.npos || !function.substr(end).starts_with("::apply(")) return std::nullopt;
  return function.substr(0, end);
}

}  // namespace

Frame MakeFrame(std::string_view file, std::string_view function, uint32_t line, Symbols& symbols) {
  if (!IsNative(file, line)) {
    return {.function = symbols.Intern(function), .file = symbols.Intern(file), .line = line};
  }
  // The engine sums gradients down to their shapes after the node has returned.
  if (function.starts_with("torch::autograd::Engine::evaluate_function(")) {
    return {.kind = FrameKind::kAutograd, .function = symbols.Intern("Engine")};
  }
  if (IsMachinery(function)) return {};
  if (const auto node = AutogradNodeOf(function)) {
    return {.kind = FrameKind::kAutograd, .function = symbols.Intern(*node)};
  }
  return {.kind = FrameKind::kNative,
          .function = symbols.Intern(function),
          .file = symbols.Intern(file == "??" ? "" : file),
          .line = line};
}

StackId MakeStack(std::span<const Frame> innermost_first, Symbols& symbols) {
  size_t native_end = 0;
  while (native_end < innermost_first.size() &&
         (innermost_first[native_end].kind == FrameKind::kNative ||
          innermost_first[native_end] == Frame())) {
    ++native_end;
  }
  const auto node = std::ranges::find(innermost_first, FrameKind::kAutograd, &Frame::kind);
  StackId stack = 0;
  for (size_t i = innermost_first.size(); i-- > 0;) {
    Frame frame = innermost_first[i];
    if (frame == Frame() || (frame.kind == FrameKind::kNative && i >= native_end) ||
        (frame.kind == FrameKind::kAutograd && &innermost_first[i] != &*node)) {
      continue;
    }
    frame.parent = stack;
    stack = symbols.Intern(frame);
  }
  return stack;
}

}  // namespace vramshim::torch_snapshot
