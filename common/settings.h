// The values of the settings in setting_table.h. docs/settings.md describes them.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "common/setting_table.h"
#include "recorder/recorder.h"

namespace vramshim::shim {

enum class StackMode : uint8_t { kNone, kPython, kAll };

// At most one is not zero.
struct WatchdogLevel {
  uint32_t percent = 0;
  uint64_t bytes = 0;

  bool is_on() const { return percent != 0 || bytes != 0; }
};

struct Settings {
  StackMode stacks = {};
  bool phases = {};
  bool operators = {};
  bool variables = {};
  bool nvtx = {};
  bool cupti = {};
  uint32_t sample_ms = {};
  uint64_t max_size = {};
  uint64_t max_total = {};
  recorder::Staging staging = {};
  WatchdogLevel watchdog;
};

// VRAMSHIM_DISABLE or VRAMSHIM_EXCLUDE. Silent, safe under the loader's lock, and cheap after the
// first call, which reads the administrator's file.
bool Disabled();

// Whether the text is one of the ways to switch something on.
bool IsOn(std::string_view text);
// The same, on or off.
bool IsSwitchValue(std::string_view text);

// VRAMSHIM_QUIET.
bool Quiet();

// Read on first use, with one warning for each bad value. So call it only once the process has
// shown that it uses the GPU.
const Settings& GetSettings();

// From the environment, else the administrator's file, else the table. Empty counts as unset.
std::string_view TextOf(const setting::Setting& setting);

// For a setting with no default. Warns on each call if the value is bad.
std::optional<uint32_t> NumberOf(const setting::Setting& setting, uint32_t least);

}  // namespace vramshim::shim
