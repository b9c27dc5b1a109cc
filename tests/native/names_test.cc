#include <catch2/catch_test_macros.hpp>
#include <initializer_list>
#include <ranges>
#include <string>
#include <string_view>

#include "reader/analysis/program/owners.h"
#include "reader/analysis/program/sites.h"
#include "reader/input/native/function_name.h"

namespace vramshim {
namespace {

// Innermost first. Files that end in .py are Python's.
StackId StackOf(Symbols& symbols, std::initializer_list<std::string_view> files) {
  StackId stack = 0;
  for (const std::string_view file : files | std::views::reverse) {
    stack = symbols.Intern(
        Frame{.kind = file.ends_with(".py") ? FrameKind::kPython : FrameKind::kNative,
              .parent = stack,
              .file = symbols.Intern(file)});
  }
  return stack;
}

std::string OwnerName(std::initializer_list<std::string_view> files) {
  Symbols symbols;
  return std::string(OwnerOfStack(symbols, StackOf(symbols, files)).name);
}

std::string SiteFile(std::initializer_list<std::string_view> files) {
  Symbols symbols;
  return std::string(Sites(symbols).SiteOf(StackOf(symbols, files)).frame->file);
}

TEST_CASE("The innermost library that is more than plumbing owns an allocation") {
  CHECK(OwnerName({"/v/site-packages/nvidia/nccl/lib/libnccl.so.2",
                   "/v/site-packages/torch/lib/libtorch_cuda.so", "train.py"}) == "NCCL");
  CHECK(OwnerName({"/lib/libcudart.so.13", "/lib/libc10_cuda.so", "/lib/libcublas.so.13"}) ==
        "PyTorch");
  CHECK(OwnerName({"/lib/libcublasLt.so.12"}) == "cuBLAS");
  CHECK(OwnerName({"/lib/libcudnn_engines_precompiled.so.9"}) == "cuDNN");
  CHECK(OwnerName({"/lib/libcufft-1a2b3c4d.so.11"}) == "cuFFT");
  CHECK(OwnerName({"/lib/libcusparseLt.so.0"}) == "cuSPARSELt");
  CHECK(OwnerName({"/v/site-packages/nvidia/new/lib/libnew.so.1"}) == "libnew.so.1");
  CHECK(OwnerName({"/v/site-packages/tensorflow/libtensorflow_framework.so.2"}) == "TensorFlow");
  CHECK(OwnerName({"/v/site-packages/jax_plugins/xla_cuda12/xla_cuda_plugin.so"}) == "JAX/XLA");
  CHECK(OwnerName({"/v/site-packages/cupy_backends/cuda/api/runtime.cpython-313.so"}) == "CuPy");
  CHECK(OwnerName({"/v/site-packages/librmm/lib64/librmm.so"}) == "RMM");
  CHECK(OwnerName({"/opt/lib/libumpire.so", "/home/sim"}) == "Umpire");
  CHECK(OwnerName({"/lib/libcuda.so.1", "/v/site-packages/vllm/cumem_allocator.abi3.so"}) ==
        "vllm");
  CHECK(OwnerName({"/lib/libc.so.6"}) == "unknown");
  CHECK(OwnerName({}) == "unknown");
}

TEST_CASE("The user's own code keeps its name") {
  for (const std::string name : {"libcuda_kernels.so", "libcore.so", "libtorchlight.so", "ldpc",
                                 "python_host", "libcublaster.so"}) {
    CHECK(OwnerName({"/lib/libcudart.so.12", "/home/" + name, "/home/main"}) == name);
  }
  CHECK(OwnerName({"/lib/libcudart.so.12", "/lib/libffi.so.8",
                   "/lib/python3.13/lib-dynload/_ctypes.cpython-313.so",
                   "/usr/lib/python3.13/functools.py", "/home/probe.py"}) == "probe.py");
}

TEST_CASE("A site is the user's Python, or else the user's native code") {
  CHECK(SiteFile({"/home/libmine.so", "/home/train.py"}) == "/home/train.py");
  CHECK(SiteFile({"/x/libcudart.so.13", "/x/libcublas.so.13", "/usr/lib64/libmpi.so.40",
                  "/home/sim"}) == "/home/sim");
  CHECK(SiteFile({"/x/libcudart.so.13", "/x/libnccl.so.2", "/x/libc.so.6"}) == "/x/libnccl.so.2");
  CHECK(SiteFile({"/x/libc10_cuda.so", "/v/site-packages/torch/a.py"}) ==
        "/v/site-packages/torch/a.py");
}

TEST_CASE("Symbols become the names that people use") {
  using native::FunctionName;
  CHECK(FunctionName("main") == "main");
  CHECK(FunctionName("grow.cold.1") == "grow");
  CHECK(FunctionName("qsort@@GLIBC_2.2.5") == "qsort");
  CHECK(FunctionName("_ZNK4PoolIiE4GrowEPFvmE.isra.0") == "Pool<int>::Grow");
  CHECK(FunctionName("_ZN12_GLOBAL__N_14NameB5cxx11Ev") == "Name");
  CHECK(FunctionName("_Z4MakeIjESt4pairIT_iEv") == "Make<unsigned int>");
  CHECK(FunctionName("_Znwm") == "operator new");
  CHECK(FunctionName("_ZlsIiEvR1AT_") == "operator<< <int>");
  CHECK(FunctionName("_ZZ4mainENKUliE_clEi") == "main::{lambda(int)#1}::operator()");
  CHECK(FunctionName("_Z999") == "_Z999");
}

}  // namespace
}  // namespace vramshim
