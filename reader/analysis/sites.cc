#include "reader/analysis/sites.h"

#include <fnmatch.h>

#include <algorithm>
#include <initializer_list>

#include "absl/strings/match.h"

namespace vramshim {
namespace {

constexpr size_t kMaxFrames = 2048;

using Words = std::initializer_list<std::string_view>;

bool StartsWithAny(std::string_view text, Words words) {
  return std::ranges::any_of(words, [&](auto word) { return text.starts_with(word); });
}

bool ContainsAny(std::string_view text, Words words) {
  return std::ranges::any_of(words, [&](auto word) { return absl::StrContains(text, word); });
}

std::string_view BaseName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::optional<std::string_view> WithinPackages(std::string_view file) {
  for (const std::string_view folder : {"site-packages/", "dist-packages/"}) {
    if (const size_t at = file.rfind(folder); at != file.npos) return file.substr(at + folder.size());
  }
  return std::nullopt;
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

CodeOwner OwnerByPath(std::string_view file) {
  if (const auto inner = WithinPackages(file)) {
    return StartsWithAny(*inner, {"torch/", "functorch/", "triton/", "tensorflow/", "jax/",
                                  "jaxlib/", "cupy/", "vramshim/"})
               ? CodeOwner::kFramework
               : CodeOwner::kPackage;
  }
  // Both `python -c` and exec() give this name.
  if (file == "<string>") return CodeOwner::kPerhapsUser;
  if (StartsWithAny(file, {"<stdin>", "<ipython-input", "<python-input"})) return CodeOwner::kUser;
  if (file.empty() || file.starts_with('<') || WithinStandardLibrary(file) ||
      ContainsAny(file, {"/torchinductor_", "/torch_compile_cache/", "/.triton/",
                         "__autograph_generated_file"})) {
    return CodeOwner::kPython;
  }
  const std::string_view name = BaseName(file);
  const bool is_entry_point =
      file.substr(0, file.size() - name.size()).ends_with("/bin/") && !absl::StrContains(name, '.');
  return is_entry_point ? CodeOwner::kPackage : CodeOwner::kUser;
}

bool IsPlumbing(std::string_view module) {
  return StartsWithAny(BaseName(module),
                       {"libvramshim", "libcuda.", "libcudart", "libc10", "libtorch", "libpython",
                        "python", "libc.so", "libstdc++", "libpthread", "libffi", "ld-linux"});
}

}  // namespace

CodeOwner OwnerOfPythonFile(std::string_view file, const std::vector<std::string>& user_code) {
  const CodeOwner owner = OwnerByPath(file);
  if (user_code.empty()) return owner;
  const std::string path(file);
  for (const std::string& pattern : user_code) {
    if (absl::StrContains(path, pattern) || fnmatch(pattern.c_str(), path.c_str(), 0) == 0) {
      return CodeOwner::kUser;
    }
  }
  return std::max(owner, CodeOwner::kPerhapsUser);
}

std::string_view ImportPath(std::string_view file) {
  return WithinPackages(file).value_or(WithinStandardLibrary(file).value_or(file));
}

CodeFrame Sites::Describe(const Frame& frame, FrameRole python_role) const {
  CodeFrame result{symbols_.text(frame.file), symbols_.text(frame.function), frame.line,
                   python_role, frame.address};
  if (frame.kind == FrameKind::kNative) result.role = FrameRole::kNative;
  if (frame.kind == FrameKind::kAutograd) {
    result.role = FrameRole::kAutogradNode;
    result.file = "<autograd>";
  }
  return result;
}

std::vector<CodeFrame> Sites::Frames(StackId stack) const {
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

CodeOwner Sites::OwnerOf(const CodeFrame& frame) {
  if (frame.role == FrameRole::kAutogradNode) return CodeOwner::kFramework;
  if (frame.role == FrameRole::kNative) {
    return IsPlumbing(frame.file) ? CodeOwner::kFramework : CodeOwner::kNative;
  }
  const auto [entry, added] = owners_.try_emplace(frame.file);
  if (added) entry->second = OwnerOfPythonFile(frame.file, user_code_);
  return entry->second;
}

const Site& Sites::SiteOf(StackId stack) {
  const auto [entry, added] = sites_.try_emplace(stack);
  Site& site = entry->second;
  if (!added || stack == 0) return site;
  const std::vector<CodeFrame> frames = Frames(stack);
  const auto best = std::ranges::min_element(frames, {}, [&](auto& frame) { return OwnerOf(frame); });
  site.frame = *best;
  const auto inner = std::ranges::find(frames.begin(), best, best->role, &CodeFrame::role);
  if (inner != best && best->role != FrameRole::kNative) site.library = *inner;
  const auto node = std::ranges::find(frames, FrameRole::kAutogradNode, &CodeFrame::role);
  if (node != frames.end()) site.autograd_node = node->function;
  return site;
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
