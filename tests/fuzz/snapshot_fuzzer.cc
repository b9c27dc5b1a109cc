// The input is a pickle after its opening, or else a plan for a snapshot that parses, whose
// entries and segments need not agree.
#include <array>
#include <cstdint>
#include <string>

#include "tests/fuzz/reading.h"

namespace vramshim::fuzz {
namespace {

constexpr auto kActions =
    std::to_array<std::string_view>({"alloc", "free_requested", "free_completed", "segment_alloc",
                                     "segment_free", "segment_map", "segment_unmap", "oom"});

std::string Text(std::string_view text) {
  return std::string{'\x8c', static_cast<char>(text.size())}.append(text);
}

std::string Field(std::string_view key, uint64_t number) {
  return (Text(key) + "\x8a\x08").append(reinterpret_cast<const char*>(&number), sizeof(number));
}

std::string PlannedSnapshot(std::string_view plan) {
  std::string segments;
  std::string trace;
  std::string annotations;
  for (; plan.size() >= 4; plan.remove_prefix(4)) {
    const auto byte = [&](size_t i) { return uint64_t{static_cast<uint8_t>(plan[i])}; };
    const uint64_t address = (byte(1) % 32) << 19;
    const uint64_t size = (byte(2) % 16) << (byte(2) / 16 * 4 % 50);
    if (const uint64_t choice = byte(0) % 12; choice < kActions.size()) {
      trace += "}(" + Text("action") + Text(kActions[choice]) + Field("addr", address) +
               Field("size", size) + Field("time_us", byte(3)) + 'u';
    } else if (choice < 11) {
      segments +=
          "}(" + Field("address", address) + Field("total_size", (1 + (byte(3) / 8)) << 20) +
          Field("is_expandable", byte(3) % 2) + Text("segment_type") +
          Text(byte(3) % 4 < 2 ? "large" : "small") + Text("blocks") + "]}(" + Field("size", size) +
          Text("state") + Text(choice == 8 ? "active_pending_free" : "active_allocated") + "uau";
    } else {
      annotations += "}(" + Text("name") + Text(byte(1) % 2 == 0 ? "Optimizer.step#" : "other") +
                     Text("stage") + Text(byte(2) % 2 == 0 ? "START" : "END") +
                     Field("time_us", byte(3)) + 'u';
    }
  }
  return "](" + segments + 'e' + Text("device_traces") + "]](" + trace + "ea" +
         Text("external_annotations") + "](" + annotations + "eu.";
}

}  // namespace
}  // namespace vramshim::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace fuzz = vramshim::fuzz;
  if (size == 0) return 0;
  const std::string_view rest(reinterpret_cast<const char*>(data) + 1, size - 1);
  const std::string body = data[0] % 2 == 0 ? std::string(rest) : fuzz::PlannedSnapshot(rest);
  fuzz::AddFile("snapshot", "\x80\x04}(" + fuzz::Text("segments") + body);
  fuzz::ReadFiles();
  return 0;
}
