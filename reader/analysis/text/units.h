// Quantities as people write and read them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "recorder/size.h"

namespace vramshim {

inline constexpr int64_t kMillisecond = 1'000'000;
inline constexpr int64_t kSecond = 1000 * kMillisecond;

template <typename Number>
struct Interval {
  Number lowest;
  Number highest;
  bool Contains(Number value) const { return lowest <= value && value <= highest; }
};

inline uint64_t Distance(uint64_t one, uint64_t other) {
  return one > other ? one - other : other - one;
}

std::string FormatSize(uint64_t bytes);  // "512 B", "1.50 GiB"
std::string SizeOrDash(std::optional<uint64_t> bytes);
std::string FormatChange(uint64_t before, uint64_t after);  // "+1.50 GiB"
std::string FormatCount(uint64_t count);                    // "12,345"
std::string FormatDuration(int64_t ns);                     // "3 ms", "4.21 s", "7h 19m"
std::string FormatShortDuration(int64_t ns);                // The same, but "85 us" and "3.2 ms"
std::string FormatAddress(uint64_t address);
std::string Counted(uint64_t count, std::string_view noun);   // "1 block", "2 processes"
std::string FormatRanges(const std::vector<int>& ascending);  // "0, 2-5"

std::string AfterSteps(uint64_t steps);  // " after 12 steps", or nothing for none
std::string Capitalised(std::string text);

std::optional<uint64_t> ParseNumber(std::string_view text);  // Decimal, or hex after "0x".
std::optional<Interval<uint64_t>> ParseInterval(std::string_view text);  // "7" or "7-9"
std::optional<int64_t> ParseSecondsAsNs(std::string_view text);

}  // namespace vramshim
