#include "common/settings.h"

#include <fnmatch.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "common/notice.h"
#include "common/probe/lines.h"
#include "common/site_file.h"
#include "common/spare_stack.h"
#include "common/text.h"
#include "recorder/size.h"

namespace vramshim::shim {
namespace {

using setting::Named;
using setting::Setting;

template <typename Value>
struct Choice {
  std::string_view word;
  Value value;
};

constexpr Choice<bool> kSwitch[] = {{"1", true},  {"true", true},   {"yes", true}, {"on", true},
                                    {"0", false}, {"false", false}, {"no", false}, {"off", false}};
constexpr Choice<StackMode> kStackModes[] = {
    {"none", StackMode::kNone}, {"python", StackMode::kPython}, {"all", StackMode::kAll}};
constexpr Choice<bool> kVariableModes[] = {{"failure", true}, {"off", false}};
constexpr Choice<recorder::Staging> kStagings[] = {
    {"auto", recorder::Staging::kOnNetworkFileSystems},
    {"always", recorder::Staging::kAlways},
    {"never", recorder::Staging::kNever}};

template <const auto& kChoices>
auto Choose(std::string_view text) -> std::optional<decltype(kChoices[0].value)> {
  for (const auto& choice : kChoices) {
    if (EqualsIgnoringCase(text, choice.word)) return choice.value;
  }
  return std::nullopt;
}

std::optional<uint64_t> ParseBudget(std::string_view text) {
  static_assert(ParseSize("16M") == recorder::kMinBudget);
  const std::optional<uint64_t> size = ParseSize(text);
  return size < recorder::kMinBudget ? std::nullopt : size;
}

std::optional<WatchdogLevel> ParseWatchdogLevel(std::string_view text) {
  constexpr uint32_t kDefaultPercent = 90;
  if (const auto is_on = Choose<kSwitch>(text)) return WatchdogLevel{*is_on ? kDefaultPercent : 0};
  const auto percent = ParseNumber(Slice(text, 0, text.size() - (text.ends_with('%') ? 1 : 0)));
  if (percent && *percent <= 100) return WatchdogLevel{*percent};
  // Whoever writes 101 does not mean bytes.
  const std::optional<uint64_t> size = ParseSize(text);
  if (size < ParseSize("1M")) return std::nullopt;
  return WatchdogLevel{.bytes = *size};
}

// The first good value of the environment's, the administrator's and the table's. With
// `expected`, each bad one that is passed over gets a warning.
template <typename Parse>
auto Read(const Setting& setting, Parse parse, std::string_view expected = {}) {
  const std::string_view texts[] = {Variable(setting.variable), SiteValue(setting.variable),
                                    setting.fallback};
  size_t chosen = 0;
  while (chosen < 2 && (texts[chosen].empty() || !parse(texts[chosen]))) ++chosen;
  for (size_t at = 0; at < chosen && !expected.empty(); ++at) {
    if (texts[at].empty()) continue;
    constexpr size_t kMaxShown = 200;
    Text message = Join({setting.variable, "="});
    AppendShellWord(message, Slice(texts[at], 0, kMaxShown));
    if (at == 1) message.Append(" in ").Append(SiteFilePath().view());
    message.Append(" is not ").Append(expected);
    Say(message.Append(texts[chosen].empty() ? "; ignoring it" : "; using ")
            .Append(texts[chosen])
            .view());
  }
  return parse(texts[chosen]);
}

constinit Settings settings;

void ReadSettings() {
  constexpr std::string_view kBoolean = "1 or 0";
  const auto read = [](auto& value, const Setting& setting, auto parse, std::string_view expected) {
    value = Read(setting, parse, expected).value_or(value);
  };
  CheckSiteFile(Say);
  Read(Named("VRAMSHIM_DISABLE"), Choose<kSwitch>, kBoolean);
  Read(Named("VRAMSHIM_QUIET"), Choose<kSwitch>, kBoolean);
  read(settings.phases, Named("VRAMSHIM_PHASES"), Choose<kSwitch>, kBoolean);
  read(settings.operators, Named("VRAMSHIM_OPERATORS"), Choose<kSwitch>, kBoolean);
  read(settings.nvtx, Named("VRAMSHIM_NVTX"), Choose<kSwitch>, kBoolean);
  read(settings.cupti, Named("VRAMSHIM_CUPTI"), Choose<kSwitch>, kBoolean);
  read(settings.stacks, Named("VRAMSHIM_STACKS"), Choose<kStackModes>, "none, python or all");
  read(settings.variables, Named("VRAMSHIM_VARIABLES"), Choose<kVariableModes>, "failure or off");
  read(settings.staging, Named("VRAMSHIM_STAGING"), Choose<kStagings>, "auto, always or never");
  read(settings.sample_ms, Named("VRAMSHIM_SAMPLE_MS"), ParseNumber, "a number of milliseconds");
  read(settings.max_size, Named("VRAMSHIM_MAX_SIZE"), ParseBudget,
       "a size of at least 16M, such as 64M or 2GiB");
  read(settings.watchdog, Named("VRAMSHIM_WATCHDOG"), ParseWatchdogLevel,
       "a share of the device such as 90%, or a size such as 60G");
  read(settings.max_total, Named("VRAMSHIM_MAX_TOTAL"), ParseSize, "a size such as 64M or 2GiB");
}

// A script goes by its own name as well as its interpreter's.
bool IsExcluded() {
  const auto* const file = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  const std::string_view path = file == nullptr ? "" : file;
  const Text file_name(Slice(path, path.rfind('/') + 1));
  for (std::string_view rest = TextOf(Named("VRAMSHIM_EXCLUDE")); !rest.empty();) {
    const std::string_view item = probe::TakeUntil(rest, ',');
    const Text pattern(Slice(item, item.find_first_not_of(' '), item.find_last_not_of(' ') + 1));
    if (fnmatch(pattern.c_str(), program_invocation_short_name, 0) == 0 ||
        fnmatch(pattern.c_str(), file_name.c_str(), 0) == 0) {
      return true;
    }
  }
  return false;
}

[[gnu::noinline]] bool DecideDisabled() {
  bool disabled = false;
  OnSpareStack([&] {
    // /etc/ld.so.preload reaches setuid programs too, whose caller must not choose their files.
    disabled = getauxval(AT_SECURE) != 0 ||
               Read(Named("VRAMSHIM_DISABLE"), Choose<kSwitch>) == true || IsExcluded();
  });
  return disabled;
}

}  // namespace

bool Disabled() {
  enum Answer : uint8_t { kUnknown, kNo, kYes };
  static constinit std::atomic<Answer> answer = kUnknown;
  // There is no environment until libc's constructor has run.
  if (answer.load(std::memory_order_relaxed) == kUnknown && environ != nullptr) {
    answer.store(DecideDisabled() ? kYes : kNo, std::memory_order_relaxed);
  }
  return answer.load(std::memory_order_relaxed) == kYes;
}

bool IsSwitchValue(std::string_view text) { return Choose<kSwitch>(text).has_value(); }

bool IsOn(std::string_view text) { return Choose<kSwitch>(text) == true; }

bool Quiet() { return Read(Named("VRAMSHIM_QUIET"), Choose<kSwitch>) == true; }

const Settings& GetSettings() {
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { OnSpareStack([] { ReadSettings(); }); });
  return settings;
}

std::string_view TextOf(const Setting& setting) {
  return Read(setting, [](std::string_view text) { return std::optional(text); }).value_or("");
}

std::optional<uint32_t> NumberOf(const Setting& setting, uint32_t least) {
  const auto parse = [&](std::string_view text) {
    const std::optional<uint32_t> number = ParseNumber(text);
    return number < least ? std::nullopt : number;
  };
  return Read(setting, parse, Join({"a number from ", Decimal(least).view()}).view());
}

}  // namespace vramshim::shim
