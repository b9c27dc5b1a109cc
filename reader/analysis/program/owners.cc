#include "reader/analysis/program/owners.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "reader/analysis/program/sites.h"

namespace vramshim {
namespace {

using enum OwnerKind;

struct Known {
  std::string_view stem;
  Owner owner;
};

constexpr Known kLibraries[] = {
    {"libnccl", {kNvidia, "NCCL"}},
    {"libcublas", {kNvidia, "cuBLAS"}},
    {"libcublasLt", {kNvidia, "cuBLAS"}},
    {"libcublasmp", {kNvidia, "cuBLAS"}},
    {"libcudnn", {kNvidia, "cuDNN"}},
    {"libcufft", {kNvidia, "cuFFT"}},
    {"libcufftw", {kNvidia, "cuFFT"}},
    {"libcufftMp", {kNvidia, "cuFFT"}},
    {"libcurand", {kNvidia, "cuRAND"}},
    {"libcusolver", {kNvidia, "cuSOLVER"}},
    {"libcusolverMg", {kNvidia, "cuSOLVER"}},
    {"libcusolverMp", {kNvidia, "cuSOLVER"}},
    {"libcusparse", {kNvidia, "cuSPARSE"}},
    {"libcusparseLt", {kNvidia, "cuSPARSELt"}},
    {"libcutensor", {kNvidia, "cuTENSOR"}},
    {"libcudss", {kNvidia, "cuDSS"}},
    {"libcufile", {kNvidia, "cuFile"}},
    {"libcupti", {kNvidia, "CUPTI"}},
    {"libnvshmem", {kNvidia, "NVSHMEM"}},
    {"libnvinfer", {kNvidia, "TensorRT"}},
    {"libnvjpeg", {kNvidia, "nvJPEG"}},
    {"libnvcomp", {kNvidia, "nvCOMP"}},
    {"libnvcuvid", {kNvidia, "NVDEC"}},
    {"libnvidia-encode", {kNvidia, "NVENC"}},
    {"libnvoptix", {kNvidia, "OptiX"}},
    {"libnppc", {kNvidia, "NPP"}},
    {"libdali", {kNvidia, "DALI"}},
    {"libc10", {kFramework, framework::kPyTorch}},
    {"libtorch", {kFramework, framework::kPyTorch}},
    {"libtensorflow", {kFramework, framework::kTensorFlow}},
    {"libjax", {kFramework, framework::kJax}},
    {"libxla", {kFramework, framework::kJax}},
    {"xla_cuda_plugin", {kFramework, framework::kJax}},
    {"pjrt_c_api_gpu_plugin", {kFramework, framework::kJax}},
    {"librmm", {kFramework, framework::kRmm}},
    {"libumpire", {kFramework, framework::kUmpire}},
};

constexpr Known kPackages[] = {
    {"torch", {kFramework, framework::kPyTorch}},
    {"tensorflow", {kFramework, framework::kTensorFlow}},
    {"jax", {kFramework, framework::kJax}},
    {"jaxlib", {kFramework, framework::kJax}},
    {"jax_plugins", {kFramework, framework::kJax}},
    {"cupy", {kFramework, framework::kCuPy}},
    {"cupyx", {kFramework, framework::kCuPy}},
    {"cupy_backends", {kFramework, framework::kCuPy}},
    {"rmm", {kFramework, framework::kRmm}},
};

// libucm is UCX's hook on the allocation calls.
constexpr std::string_view kPlumbing[] = {
    "libvramshim", "libcuda",  "libcudart", "libc",      "libpthread",    "libdl",
    "ld",          "libgcc_s", "libstdc++", "libc++",    "libgomp",       "libomp",
    "libffi",      "_ctypes",  "python",    "libpython", "_cffi_backend", "libucm"};

std::string_view ModuleFileName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// "libcudnn" is the stem of libcudnn.so.9, libcudnn_ops.so.9 and libcudnn-1a2b3c4d.so.9.
bool HasStem(std::string_view name, std::string_view stem) {
  return absl::ConsumePrefix(&name, stem) && (name.empty() || !absl::ascii_isalpha(name[0]));
}

// Stricter, since a user's libcuda_kernels.so or python_host must keep its name.
bool IsPlumbing(std::string_view name) {
  return std::ranges::any_of(kPlumbing, [&](std::string_view stem) {
    std::string_view rest = name;
    if (!absl::ConsumePrefix(&rest, stem)) return false;
    return rest.empty() || rest[0] == '.' || rest[0] == '-' ||
           (stem.ends_with("python") && rest[0] == '3');
  });
}

std::optional<Owner> OwnerByFolder(std::string_view path) {
  const std::optional<std::string_view> inner = WithinPackages(path);
  if (!inner) return Owner{kUser, ModuleFileName(path)};
  const std::string_view package = inner->substr(0, inner->find_first_of("/."));
  if (package == "cuda" || package == "cffi") return std::nullopt;
  if (package == "nvidia") return Owner{kNvidia, ModuleFileName(path)};
  const auto* const known = std::ranges::find(kPackages, package, &Known::stem);
  return known != std::end(kPackages) ? known->owner : Owner{kPackage, package};
}

}  // namespace

std::optional<Owner> OwnerOfModule(std::string_view path) {
  const std::string_view name = ModuleFileName(path);
  if (name.empty()) return std::nullopt;
  for (const Known& library : kLibraries) {
    if (HasStem(name, library.stem)) return library.owner;
  }
  return IsPlumbing(name) ? std::nullopt : OwnerByFolder(path);
}

Owner OwnerOfStack(const Symbols& symbols, StackId stack) {
  for (; stack != 0; stack = symbols.frame(stack).parent) {
    const Frame& frame = symbols.frame(stack);
    const std::string_view file = symbols.text(frame.file);
    std::optional<Owner> owner;
    if (frame.kind == FrameKind::kNative) {
      owner = OwnerOfModule(file);
    } else if (frame.kind == FrameKind::kAutograd) {
      owner = Owner{kFramework, framework::kPyTorch};
    } else if (KindOfPythonFile(file, {}) != CodeKind::kPython) {
      owner = OwnerByFolder(file);
    }
    if (owner) return *owner;
  }
  return {};
}

}  // namespace vramshim
