// Numbers and dates, however they are spelled.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace vramshim::text {

// Empty, or a word such as N/A that stands for no value.
bool IsMissing(std::string_view cell);

// Finite, with a decimal point or a decimal comma.
std::optional<double> ParseDecimal(std::string_view cell);

// For a quantity that has no fractions, so "1,094" and "1.094" are 1094, as is "1094.0". Refuses
// what a spreadsheet has rounded to a few digits, such as 1.79817E+18.
std::optional<int64_t> ParseWhole(std::string_view cell);

// Nothing if the count is negative, or the result is more than any GPU has.
std::optional<uint64_t> ToBytes(double count, double unit_bytes);
std::optional<uint64_t> ToBytes(std::string_view decimal, double unit_bytes);

// Seconds since 1970, as nanoseconds.
std::optional<int64_t> ParseUnixSeconds(std::string_view cell);

// Nanoseconds since 1970. A time without a zone counts as UTC.
struct Timestamp {
  // They differ only for a date such as 01/02/2025. At least one is there.
  std::optional<int64_t> day_first;
  std::optional<int64_t> month_first;
  bool has_date = true;  // Otherwise it counts from midnight.
};
std::optional<Timestamp> ParseTimestamp(std::string_view cell);

}  // namespace vramshim::text
