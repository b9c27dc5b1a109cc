// What the loader knows about the PyTorch in this process.
#pragma once

#include <string_view>

namespace vramshim::shim::torch {

// torch.__version__, or empty where the Python package is not loaded.
std::string_view ReadTorchVersion();

// Whether it is no later than the newest release whose layouts the tests have compared with ours.
bool IsKnownRelease(std::string_view version);

// Whether the allocator's calls to reportMemoryUsageToProfiler will come to this library.
bool ProfilerCallsReachUs(const void* address_in_c10_cuda);

}  // namespace vramshim::shim::torch
