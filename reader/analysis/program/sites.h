// Turns stacks into frames, and finds the line in each that its user would look at.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "reader/input/symbols.h"

namespace vramshim {

enum class FrameRole : uint8_t {
  kPython,
  kNative,
  kAutogradNode,
  kForward,       // Where that node was made.
  kBackwardCall,  // What called backward().
};

// The text lasts as long as the Symbols.
struct CodeFrame {
  std::string_view file;      // For native code with no line, the module.
  std::string_view function;  // Empty for unresolved native code.
  uint32_t line = 0;          // Zero if unknown.
  FrameRole role = FrameRole::kPython;
  uint64_t address = 0;     // Of native code, within its module.
  bool is_near = false;     // kForward: of a neighbouring operator.
  bool is_inlined = false;  // kNative: into the next frame.
  std::string_view module;  // kNative: the path of the program or library.
  std::string_view build_id;
};

struct Site {
  std::optional<CodeFrame> frame;
  std::optional<CodeFrame> library;  // The innermost Python frame beneath it, if there is one.
  std::string_view autograd_node;    // Empty outside backward.
};

// From the most to the least likely to be what its user wants to see.
enum class CodeKind : uint8_t {
  kUser,
  kPerhapsUser,
  kPackage,
  kNative,
  kPython,  // The standard library, and generated code.
  kFramework,
  kNativeLibrary,  // NVIDIA's, a framework's or the system's, linked in or not.
  kPlumbing,       // The driver, the runtime and the C library.
};

// `user_code` are parts of paths, or globs. If there are any, they alone say what is the user's.
CodeKind KindOfPythonFile(std::string_view file, const std::vector<std::string>& user_code);
// What follows site-packages/ in a path.
std::optional<std::string_view> WithinPackages(std::string_view file);
// "torch/optim/adam.py" for a file of an installed package or of Python, and otherwise the whole.
std::string_view ImportPath(std::string_view file);
// "train.py:88", or for native code "libnccl.so.2+0x1a2b".
std::string Place(const CodeFrame& frame);

// What stacks share if their sites are one line. Code with no line has its name and address.
using LineKey = std::tuple<std::string_view, uint32_t, std::string_view, uint64_t>;

class Sites {
 public:
  explicit Sites(const Symbols& symbols, std::vector<std::string> user_code = {})
      : symbols_(symbols), user_code_(std::move(user_code)) {}

  // Innermost first: the thread's own frames, then in backward the autograd node, its forward
  // stack and the callers of backward(). Opens the binaries of native frames, so ask only for
  // stacks that are shown.
  std::vector<CodeFrame> Frames(StackId stack) const;
  // The same without opening any, so native frames have no names.
  std::vector<CodeFrame> RecordedFrames(StackId stack) const;
  const Site& SiteOf(StackId stack);
  // The innermost line beneath the site that is of an installed package, but not of the framework.
  std::optional<CodeFrame> PackageLineOf(StackId stack);
  // That, or else the framework's.
  std::optional<CodeFrame> LibraryLineOf(StackId stack);
  LineKey LineOf(StackId stack) {
    const CodeFrame frame = SiteOf(stack).frame.value_or(CodeFrame{});
    if (frame.line != 0) return {frame.file, frame.line, "", 0};
    return {frame.file, 0, frame.function, frame.address};
  }
  CodeKind KindOf(const CodeFrame& frame);
  // Outermost first, such as "Optimizer.step#AdamW.step".
  std::vector<std::string_view> ScopeNames(ScopeId scope) const;

 private:
  CodeFrame Describe(const Frame& frame, FrameRole python_role) const;

  const Symbols& symbols_;
  std::vector<std::string> user_code_;
  absl::node_hash_map<StackId, Site> sites_;
  absl::flat_hash_map<std::string_view, CodeKind> kinds_;
};

// Adds up parts that have a `stack`, `bytes` and `+=` into one for each line, the largest first.
// Each keeps what else its largest part says.
template <typename Part>
std::vector<Part> AddUpByLine(std::vector<Part> parts, Sites& sites) {
  std::ranges::sort(parts, {}, [](const Part& part) { return std::pair(~part.bytes, part.stack); });
  std::map<LineKey, Part> lines;
  for (const Part& part : parts) {
    const auto [line, is_new] = lines.try_emplace(sites.LineOf(part.stack), part);
    if (!is_new) line->second += part;
  }
  parts.clear();
  for (auto& [key, line] : lines) parts.push_back(std::move(line));
  std::ranges::stable_sort(parts, std::greater(), &Part::bytes);
  return parts;
}

}  // namespace vramshim
