#include "reader/analysis/process/memory_fraction.h"

#include <cmath>

#include "absl/strings/numbers.h"
#include "reader/analysis/process/process.h"
#include "recorder/fact_names.h"

namespace vramshim {

std::optional<double> RecordedMemoryFraction(const ProcessInfo& info, int device) {
  const auto facts = info.device_facts.find(device);
  if (facts == info.device_facts.end()) return std::nullopt;
  double fraction = 0;
  if (!absl::SimpleAtod(FindFact(facts->second, fact::kMemoryFraction).value_or(""), &fraction)) {
    return std::nullopt;
  }
  return fraction >= 0 && fraction <= 1 ? std::optional(fraction) : std::nullopt;
}

std::optional<double> MemoryFractionBehind(const ProcessInfo& info, int device, uint64_t limit) {
  const std::optional<double> fraction = RecordedMemoryFraction(info, device);
  const std::optional<uint64_t> total = IdentifyDevice(info, device).total_bytes;
  if (!fraction || !total || *fraction == 1) return std::nullopt;
  const double cap = *fraction * static_cast<double>(*total);
  constexpr double kRoundingBytes = 2;  // PyTorch cuts the product off to a whole byte.
  return std::abs(cap - static_cast<double>(limit)) < kRoundingBytes ? fraction : std::nullopt;
}

}  // namespace vramshim
