#include "reader/analysis/program/sites.h"

#include <fnmatch.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "reader/analysis/program/frames.h"
#include "reader/analysis/program/owners.h"
#include "reader/analysis/text/words.h"
#include "reader/input/native/symbolizer.h"

namespace vramshim {
namespace {

constexpr size_t kMaxFrames = 2048;

std::string_view BaseName(std::string_view path) {
  return path.substr(path.find_last_of("/\\") + 1);
}

std::optional<std::string_view> WithinStandardLibrary(std::string_view file) {
  for (const std::string_view folder : {"/lib/python3.", "/lib64/python3."}) {
    const size_t at = file.rfind(folder);
    if (at == file.npos) continue;
    if (const size_t end = file.find('/', at + folder.size()); end != file.npos) {
      return file.substr(end + 1);
    }
  }
  return std::nullopt;
}

CodeKind KindByPath(std::string_view file) {
  if (absl::StrContains(file, '\\')) {  // From a snapshot that was taken on Windows.
    const std::string path = absl::StrReplaceAll(file, {{"\\", "/"}});
    const bool is_python = ContainsAny(path, {"/Lib/", "/lib/"}) && !WithinPackages(path);
    return is_python ? CodeKind::kPython : KindByPath(path);
  }
  // torch.profiler gives paths from where they were imported.
  if (file.starts_with("torch/")) return CodeKind::kFramework;
  if (const auto inner = WithinPackages(file)) {
    return StartsWithAny(*inner, {"torch/", "functorch/", "triton/", "tensorflow/", "jax/",
                                  "jaxlib/", "cupy/", "vramshim/"})
               ? CodeKind::kFramework
               : CodeKind::kPackage;
  }
  // Both `python -c` and exec() give this name.
  if (file == "<string>") return CodeKind::kPerhapsUser;
  if (StartsWithAny(file, {"<stdin>", "<ipython-input", "<python-input"})) return CodeKind::kUser;
  if (file.empty() || file.starts_with('<') || WithinStandardLibrary(file) ||
      IsGeneratedCode(file)) {
    return CodeKind::kPython;
  }
  const std::string_view name = BaseName(file);
  const bool is_entry_point =
      file.substr(0, file.size() - name.size()).ends_with("/bin/") && !absl::StrContains(name, '.');
  return is_entry_point ? CodeKind::kPackage : CodeKind::kUser;
}

bool MatchesAny(std::string_view file, const std::vector<std::string>& patterns) {
  const std::string path(file);
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return absl::StrContains(path, pattern) || fnmatch(pattern.c_str(), path.c_str(), 0) == 0;
  });
}

// Templates, and nvcc's static runtime, end up in the user's own binary.
bool IsLinkedIn(const CodeFrame& frame) {
  const std::string_view name = frame.function;
  return StartsWithAny(name, {"std::", "__gnu_cxx::", "thrust::", "cub::", "rmm::", "umpire::",
                              "Kokkos::", "cudart::", "__cudart", "libcudart_static_"}) ||
         (frame.line == 0 && name.size() > 4 && name.starts_with("cuda") &&
          absl::ascii_isupper(name[4])) ||
         ContainsAny(frame.file,
                     {"/usr/include/", "/include/c++/", "/include/thrust/", "/cuda_runtime.h"});
}

CodeKind KindOfNativeFrame(const CodeFrame& frame) {
  // A PyTorch snapshot's C++ frames come with a name in place of a module and an address.
  if (frame.address == 0 && !frame.function.empty()) return CodeKind::kPlumbing;
  const std::optional<Owner> owner = OwnerOfModule(frame.module);
  if (!owner || frame.function == "_start") return CodeKind::kPlumbing;
  const bool is_library = owner->kind == OwnerKind::kNvidia ||
                          owner->kind == OwnerKind::kFramework ||
                          StartsWithAny(frame.module, {"/lib/", "/lib64/", "/usr/lib"});
  return is_library || IsLinkedIn(frame) ? CodeKind::kNativeLibrary : CodeKind::kNative;
}

// One frame becomes several where calls were inlined.
void AppendResolved(const CodeFrame& frame, std::vector<CodeFrame>& frames) {
  std::span<const native::Location> locations;
  if (frame.role == FrameRole::kNative && frame.function.empty()) {
    locations = native::Symbolizer::Shared().Find(frame.module, frame.build_id, frame.address);
  }
  if (locations.empty()) frames.push_back(frame);
  for (const native::Location& location : locations) {
    CodeFrame& added = frames.emplace_back(frame);
    if (!location.file.empty()) added.file = location.file;
    added.function = location.function;
    added.line = location.line;
    added.is_inlined = &location != &locations.back();
  }
}

}  // namespace

CodeKind KindOfPythonFile(std::string_view file, const std::vector<std::string>& user_code) {
  const CodeKind kind = KindByPath(file);
  if (user_code.empty()) return kind;
  return MatchesAny(file, user_code) ? CodeKind::kUser : std::max(kind, CodeKind::kPerhapsUser);
}

std::optional<std::string_view> WithinPackages(std::string_view file) {
  for (const std::string_view folder : {"site-packages/", "dist-packages/"}) {
    if (const size_t at = file.rfind(folder); at != file.npos)
      return file.substr(at + folder.size());
  }
  return std::nullopt;
}

std::string_view ImportPath(std::string_view file) {
  return WithinPackages(file).value_or(WithinStandardLibrary(file).value_or(file));
}

std::string Place(const CodeFrame& frame) {
  const std::string_view name = BaseName(frame.file);
  if (frame.line != 0) return absl::StrCat(name, ":", frame.line);
  if (frame.role != FrameRole::kNative || !frame.function.empty()) return std::string(name);
  return absl::StrCat(name, "+0x", absl::Hex(frame.address));
}

CodeFrame Sites::Describe(const Frame& frame, FrameRole python_role) const {
  CodeFrame result{symbols_.text(frame.file), symbols_.text(frame.function), frame.line,
                   python_role, frame.address};
  if (frame.kind == FrameKind::kNative) {
    result.role = FrameRole::kNative;
    result.module = result.file;
    result.build_id = symbols_.text(frame.build_id);
  }
  if (frame.kind == FrameKind::kAutograd) {
    result.role = FrameRole::kAutogradNode;
    result.file = "<autograd>";
  }
  return result;
}

std::vector<CodeFrame> Sites::Frames(StackId stack) const {
  std::vector<CodeFrame> frames;
  for (const CodeFrame& frame : RecordedFrames(stack)) AppendResolved(frame, frames);
  return frames;
}

std::vector<CodeFrame> Sites::RecordedFrames(StackId stack) const {
  std::vector<CodeFrame> frames;
  FrameRole role = FrameRole::kPython;
  for (; stack != 0 && frames.size() < kMaxFrames; stack = symbols_.frame(stack).parent) {
    const Frame& frame = symbols_.frame(stack);
    frames.push_back(Describe(frame, role));
    if (frame.kind != FrameKind::kAutograd) continue;
    role = FrameRole::kBackwardCall;
    for (StackId forward = frame.forward_stack; forward != 0 && frames.size() < kMaxFrames;
         forward = symbols_.frame(forward).parent) {
      if (symbols_.frame(forward).kind != FrameKind::kPython) continue;
      frames.push_back(Describe(symbols_.frame(forward), FrameRole::kForward));
      frames.back().is_near = frame.forward_is_near;
    }
  }
  return frames;
}

CodeKind Sites::KindOf(const CodeFrame& frame) {
  if (frame.role == FrameRole::kAutogradNode) return CodeKind::kFramework;
  if (frame.role == FrameRole::kNative) {
    return MatchesAny(frame.file, user_code_) ? CodeKind::kUser : KindOfNativeFrame(frame);
  }
  const auto [entry, added] = kinds_.try_emplace(frame.file);
  if (added) entry->second = KindOfPythonFile(frame.file, user_code_);
  return entry->second;
}

const Site& Sites::SiteOf(StackId stack) {
  const auto [entry, added] = sites_.try_emplace(stack);
  Site& site = entry->second;
  if (!added || stack == 0) return site;
  const auto kind = [&](const CodeFrame& frame) { return KindOf(frame); };
  const std::vector<CodeFrame> recorded = RecordedFrames(stack);
  // Only the binaries that may hold the site are opened.
  const CodeKind likeliest = kind(std::ranges::min(recorded, {}, kind));
  std::vector<CodeFrame> frames;
  for (const CodeFrame& frame : recorded) {
    if (kind(frame) == likeliest) {
      AppendResolved(frame, frames);
    } else {
      frames.push_back(frame);
    }
  }
  const auto best = std::ranges::min_element(frames, {}, kind);
  site.frame = *best;
  const auto inner = std::ranges::find(frames.begin(), best, best->role, &CodeFrame::role);
  if (inner != best && best->role != FrameRole::kNative) site.library = *inner;
  const auto node = std::ranges::find(frames, FrameRole::kAutogradNode, &CodeFrame::role);
  if (node != frames.end()) site.autograd_node = node->function;
  return site;
}

std::optional<CodeFrame> Sites::PackageLineOf(StackId stack) {
  for (const CodeFrame& frame : RecordedFrames(stack)) {
    if (frame.role == FrameRole::kNative) continue;
    const CodeKind kind = KindOf(frame);
    if (kind == CodeKind::kPackage) return frame;
    if (kind < CodeKind::kPackage) break;
  }
  return std::nullopt;
}

std::optional<CodeFrame> Sites::LibraryLineOf(StackId stack) {
  const std::optional<CodeFrame> frame = PackageLineOf(stack);
  return frame ? frame : SiteOf(stack).library;
}

std::vector<std::string_view> Sites::ScopeNames(ScopeId scope) const {
  std::vector<std::string_view> names;
  for (; scope != 0 && names.size() < kMaxFrames; scope = symbols_.scope(scope).parent) {
    names.push_back(symbols_.text(symbols_.scope(scope).name));
  }
  std::ranges::reverse(names);
  return names;
}

}  // namespace vramshim
