// The input is a torch.profiler trace.
#include <cstdint>

#include "tests/fuzz/reading.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  vramshim::fuzz::AddFile("trace", {reinterpret_cast<const char*>(data), size});
  vramshim::fuzz::ReadFiles();
  return 0;
}
