#include "reader/analysis/text/units.h"

#include <array>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "recorder/format.h"

namespace vramshim {

std::string FormatSize(uint64_t bytes) {
  if (bytes == format::kUnknown) return "an unknown amount";
  if (bytes < 1024) return absl::StrCat(bytes, " B");
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double value = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; value >= 1023.95; ++unit) value /= 1024;
  return absl::StrFormat("%.*f %s", value < 99.995 ? 2 : 1, value, kUnits.at(unit));
}

std::string SizeOrDash(std::optional<uint64_t> bytes) { return bytes ? FormatSize(*bytes) : "-"; }

std::string FormatChange(uint64_t before, uint64_t after) {
  return (after == before ? "" : after > before ? "+" : "-") + FormatSize(Distance(before, after));
}

std::string FormatCount(uint64_t count) {
  std::string digits = absl::StrCat(count);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string FormatDuration(int64_t ns) {
  const double seconds = static_cast<double>(ns) / 1e9;
  if (seconds < 0.001) return "under 1 ms";
  if (seconds < 0.9995) return absl::StrFormat("%.0f ms", seconds * 1000);
  if (seconds < 60) return absl::StrFormat("%.2f s", seconds);
  const int64_t whole = ns / kSecond;
  if (whole < 3600) return absl::StrFormat("%dm %02ds", whole / 60, whole % 60);
  if (whole < 86400) return absl::StrFormat("%dh %02dm", whole / 3600, whole / 60 % 60);
  return absl::StrFormat("%dd %02dh", whole / 86400, whole / 3600 % 24);
}

std::string FormatShortDuration(int64_t ns) {
  if (ns < 999'500) return absl::StrFormat("%.0f us", static_cast<double>(ns) / 1e3);
  if (ns < 99'950'000) return absl::StrFormat("%.1f ms", static_cast<double>(ns) / 1e6);
  return FormatDuration(ns);
}

std::string FormatAddress(uint64_t address) { return absl::StrCat("0x", absl::Hex(address)); }

std::string Counted(uint64_t count, std::string_view noun) {
  const char* ending = noun.ends_with('s') ? "es" : "s";
  return absl::StrCat(FormatCount(count), " ", noun, count == 1 ? "" : ending);
}

std::string FormatRanges(const std::vector<int>& ascending) {
  std::string text;
  for (size_t first = 0, last = 0; first < ascending.size(); first = ++last) {
    while (last + 1 < ascending.size() && ascending[last + 1] - 1 == ascending[last]) ++last;
    absl::StrAppend(&text, first == 0 ? "" : ", ", ascending[first]);
    if (last != first) absl::StrAppend(&text, "-", ascending[last]);
  }
  return text;
}

std::string AfterSteps(uint64_t steps) {
  return steps == 0 ? "" : " after " + Counted(steps, "step");
}

std::string Capitalised(std::string text) {
  if (!text.empty()) text.front() = absl::ascii_toupper(text.front());
  return text;
}

std::optional<uint64_t> ParseNumber(std::string_view text) {
  uint64_t value = 0;
  const bool hex = text.starts_with("0x") || text.starts_with("0X");
  if (hex ? absl::SimpleHexAtoi(text, &value) : absl::SimpleAtoi(text, &value)) return value;
  return std::nullopt;
}

std::optional<Interval<uint64_t>> ParseInterval(std::string_view text) {
  const size_t dash = text.find('-');
  const auto lowest = ParseNumber(text.substr(0, dash));
  const auto highest = dash == text.npos ? lowest : ParseNumber(text.substr(dash + 1));
  if (!lowest || !highest || *lowest > *highest) return std::nullopt;
  return Interval<uint64_t>{*lowest, *highest};
}

std::optional<int64_t> ParseSecondsAsNs(std::string_view text) {
  absl::ConsumeSuffix(&text, "s");
  double seconds = 0;
  if (absl::SimpleAtod(text, &seconds) && seconds >= 0 && seconds < 1e9) {
    return std::llround(seconds * 1e9);
  }
  return std::nullopt;
}

}  // namespace vramshim
