#include "shim/torch/allocator_settings.h"

#include <atomic>
#include <cstdlib>
#include <cstring>

#include "common/text.h"
#include "recorder/fact_names.h"
#include "recorder/writer.h"

namespace vramshim::shim::torch {
namespace {

// PyTorch does not guard changes to its settings either. A race can only garble the text.
constinit Text current;
constinit std::atomic<bool> known = false;

}  // namespace

void ReadAllocatorSettings() {
  if (known.exchange(true)) return;
  const char* settings = std::getenv("PYTORCH_CUDA_ALLOC_CONF");
  if (settings == nullptr) settings = std::getenv("PYTORCH_ALLOC_CONF");
  if (settings != nullptr) current = Text(settings);
}

void ChangeAllocatorSettings(const char* settings) {
  ReadAllocatorSettings();
  Text changed(settings);
  // The limits on splitting, rounding and collecting are reset by every change, but this stays.
  constexpr char kLasting[] = "expandable_segments";
  const char* const earlier = std::strstr(current.c_str(), kLasting);
  if (earlier != nullptr && std::strstr(settings, kLasting) == nullptr) {
    changed.Append(*settings != '\0' ? "," : "").Append({earlier, std::strcspn(earlier, ",")});
  }
  current = changed;
  if (recorder::Active()) DescribeAllocatorSettings();
}

void DescribeAllocatorSettings() { recorder::WriteFact(fact::kAllocatorSettings, current.view()); }

}  // namespace vramshim::shim::torch
