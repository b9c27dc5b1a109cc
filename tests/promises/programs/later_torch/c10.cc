#include "tests/promises/programs/later_torch/allocator.h"

namespace c10 {

void reportMemoryUsageToProfiler(void*, int64_t, size_t, size_t, Device) {}

struct GradMode {
  static bool is_enabled();
};
bool GradMode::is_enabled() { return true; }

}  // namespace c10
