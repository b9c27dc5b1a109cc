#include "reader/input/text/values.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/time/civil_time.h"

namespace vramshim::text {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr int64_t kNsPerSecond = 1'000'000'000;
constexpr int kLastYear = 2200;

bool IsDigits(std::string_view text) {
  return !text.empty() && text.find_first_not_of(kDigits) == text.npos;
}

std::optional<int64_t> ParseDigits(std::string_view text) {
  int64_t number = 0;
  // So few digits cannot overflow, and checking for that is most of the work.
  if (text.size() - 1 < std::numeric_limits<int64_t>::digits10) {
    const auto* each = text.begin();
    for (; each != text.end() && *each >= '0' && *each <= '9'; ++each) {
      number = (10 * number) + (*each - '0');
    }
    if (each == text.end()) return number;
  }
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

// Digits in groups of three.
std::optional<int64_t> ParseGrouped(std::string_view cell) {
  const std::string plain = absl::StrReplaceAll(cell, {{"\xc2\xa0", " "}, {"\xe2\x80\xaf", " "}});
  const size_t first = plain.find_first_of(",. '");
  if (first == 0 || first > 3 || plain[0] == '0') return std::nullopt;
  std::string digits = plain.substr(0, first);
  std::string_view rest = std::string_view(plain).substr(first);
  for (; rest.size() >= 4 && rest[0] == plain[first] && IsDigits(rest.substr(1, 3));
       rest.remove_prefix(4)) {
    digits += rest.substr(1, 3);
  }
  const bool ends_well = rest.empty() || (rest.find_first_of(",.") == 0 &&
                                          rest.find_first_not_of('0', 1) == rest.npos);
  return ends_well ? ParseDigits(digits) : std::nullopt;
}

std::optional<int> MonthNamed(std::string_view word) {
  constexpr std::array<std::string_view, 12> kNames = {"jan", "feb", "mar", "apr", "may", "jun",
                                                       "jul", "aug", "sep", "oct", "nov", "dec"};
  const auto found = std::ranges::find(kNames, word.substr(0, 3));
  if (found == kNames.end()) return std::nullopt;
  return static_cast<int>(found - kNames.begin()) + 1;
}

std::optional<int64_t> Midnight(int64_t year, int64_t month, int64_t day) {
  if (year < 100) year += 2000;
  if (year < 1970 || year > kLastYear || month > 12 || day > 31) return std::nullopt;
  const absl::CivilSecond date(year, month, day);
  if (date.month() != month || date.day() != day) return std::nullopt;
  return (date - absl::CivilSecond(1970)) * kNsPerSecond;
}

// From lower case. Words that name no month, such as a weekday, are passed over.
Timestamp ParseDate(std::string_view text) {
  std::vector<int64_t> numbers;
  std::optional<int> month;
  for (const std::string_view word :
       absl::StrSplit(text, absl::ByAnyChar(" ,./-"), absl::SkipEmpty())) {
    if (!absl::ascii_isdigit(word[0])) {
      if (!month) month = MonthNamed(word);
    } else if (const auto number = ParseDigits(word.substr(0, word.find_first_not_of(kDigits)))) {
      numbers.push_back(*number);
    }
  }
  const auto sure = [](std::optional<int64_t> time) { return Timestamp{time, time}; };
  if (month && numbers.size() == 2) {
    const bool year_first = numbers[0] > 31;
    return sure(Midnight(numbers[year_first ? 0 : 1], *month, numbers[year_first ? 1 : 0]));
  }
  if (numbers.size() == 1 && numbers[0] > 1970'00'00) {
    return sure(Midnight(numbers[0] / 10000, numbers[0] / 100 % 100, numbers[0] % 100));
  }
  if (numbers.size() != 3) return {};
  if (numbers[0] > 31) return sure(Midnight(numbers[0], numbers[1], numbers[2]));
  return {Midnight(numbers[2], numbers[1], numbers[0]),
          Midnight(numbers[2], numbers[0], numbers[1])};
}

// Takes the characters from the front of the text for as long as they are among these.
std::string_view TakeRun(std::string_view& text, std::string_view among) {
  const std::string_view run = text.substr(0, text.find_first_not_of(among));
  text.remove_prefix(run.size());
  return run;
}

// Takes "13:05", "1:05:09.25 pm" or "13:05:09+02:00" from the front of the text.
std::optional<int64_t> TakeClock(std::string_view& text) {
  const std::vector<std::string_view> parts = absl::StrSplit(TakeRun(text, "0123456789:.,"), ':');
  if (parts.size() < 2 || parts.size() > 3) return std::nullopt;
  std::optional<int64_t> hour = ParseDigits(parts[0]);
  const std::optional<int64_t> minute = ParseDigits(parts[1]);
  const std::optional<double> second = parts.size() == 3 ? ParseDecimal(parts[2]) : 0;
  if (!hour || !minute || !second || *hour > 23 || *minute > 59 || *second >= 61) {
    return std::nullopt;
  }
  TakeRun(text, " ");
  if (text.starts_with("am") || text.starts_with("pm")) {
    hour = (*hour % 12) + (text[0] == 'p' ? 12 : 0);
  }
  int64_t minutes = (*hour * 60) + *minute;
  if (const std::string_view sign = TakeRun(text, "+-"); !sign.empty()) {
    const std::string digits = absl::StrReplaceAll(TakeRun(text, "0123456789:"), {{":", ""}});
    if (digits.size() != 2 && digits.size() != 4) return std::nullopt;
    const int64_t offset = (ParseDigits(digits.substr(0, 2)).value_or(0) * 60) +
                           ParseDigits(digits.substr(2)).value_or(0);
    minutes += sign == "+" ? -offset : offset;
  }
  return (minutes * 60 * kNsPerSecond) + std::llround(*second * kNsPerSecond);
}

}  // namespace

bool IsMissing(std::string_view cell) {
  if (cell.empty() || absl::ascii_isdigit(cell[0])) return cell.empty();
  // nvidia-smi puts each of its excuses in brackets.
  if (cell.starts_with('[') && cell.ends_with(']')) return true;
  static constexpr auto kWords =
      std::to_array<std::string_view>({"-", "n/a", "#n/a", "na", "nan", "null", "none"});
  return std::ranges::any_of(kWords, [&](std::string_view word) {
    return word.size() == cell.size() && absl::EqualsIgnoreCase(cell, word);
  });
}

std::optional<double> ParseDecimal(std::string_view cell) {
  double number = 0;
  const bool parsed = absl::SimpleAtod(cell, &number) ||
                      absl::SimpleAtod(absl::StrReplaceAll(cell, {{",", "."}}), &number);
  return parsed && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

std::optional<int64_t> ParseWhole(std::string_view cell) {
  if (const auto number = ParseDigits(cell)) return number;
  if (const auto number = ParseGrouped(cell)) return number;
  constexpr size_t kDigitsOfADouble = 15;
  const std::optional<double> number = ParseDecimal(cell);
  if (!number || std::abs(*number) > 9e18 || cell.find_first_of("eE") < kDigitsOfADouble) {
    return std::nullopt;
  }
  return std::llround(*number);
}

std::optional<uint64_t> ToBytes(double count, double unit_bytes) {
  constexpr double kMaxBytes = uint64_t{1} << 48;
  const double bytes = count * unit_bytes;
  if (!(bytes >= 0 && bytes <= kMaxBytes)) return std::nullopt;
  const auto whole = static_cast<int64_t>(bytes);
  return bytes - static_cast<double>(whole) < 0.5 ? whole : whole + 1;
}

std::optional<uint64_t> ToBytes(std::string_view decimal, double unit_bytes) {
  return ToBytes(ParseDecimal(decimal).value_or(-1), unit_bytes);
}

std::optional<int64_t> ParseUnixSeconds(std::string_view cell) {
  constexpr double kLatest = (kLastYear - 1970) * 365.0 * 86400;
  const std::optional<double> seconds = ParseDecimal(cell);
  if (!seconds || *seconds < 0 || *seconds > kLatest) return std::nullopt;
  return static_cast<int64_t>(*seconds * kNsPerSecond);
}

std::optional<Timestamp> ParseTimestamp(std::string_view cell) {
  const size_t colon = cell.find(':');
  if (colon == cell.npos) {
    // A smaller number is rather a day, as spreadsheets count them, or as in 20250613.
    constexpr int64_t kEarliest = 100'000'000 * kNsPerSecond;
    const std::optional<int64_t> time = ParseUnixSeconds(cell);
    return time > kEarliest ? std::optional(Timestamp{time, time}) : std::nullopt;
  }
  const std::string lower = absl::AsciiStrToLower(cell);
  const size_t clock_begins = lower.substr(0, colon).find_last_not_of(kDigits) + 1;
  std::string_view rest = std::string_view(lower).substr(clock_begins);
  const std::optional<int64_t> clock = TakeClock(rest);
  if (!clock) return std::nullopt;
  // date(1) puts the year after the time.
  const std::string date = lower.substr(0, clock_begins) + ' ' + std::string(rest);
  if (date.find_first_of(kDigits) == date.npos) return Timestamp{clock, clock, false};
  Timestamp time = ParseDate(date);
  if (!time.day_first && !time.month_first) return std::nullopt;
  if (time.day_first) *time.day_first += *clock;
  if (time.month_first) *time.month_first += *clock;
  return time;
}

}  // namespace vramshim::text
