#include "reader/analysis/steps/operators.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "reader/analysis/program/code.h"

namespace vramshim {

absl::StatusOr<std::map<int, OperatorTable>> MeasureOperators(const Reading& reading) {
  using format::Kind;
  constexpr uint64_t kLongestNs = uint64_t{1} << 44;  // Keeps the sums of senseless input in range.
  CodeTable code(reading.symbols);
  absl::flat_hash_map<StringId, OperatorFigures> on_host;
  absl::flat_hash_map<std::pair<uint8_t, StringId>, OperatorFigures> on_device;
  absl::flat_hash_map<uint32_t, int64_t> began;  // By thread.
  std::set<int> timed_devices;

  const auto replayed = Replay(reading, [&](const Event& event, const Model& model) {
    const ScopeMeaning scope = code.OfScope(event.scope);
    if (scope.outermost_operator == 0 || model.thinned()) return true;
    if (event.kind == Kind::kBlockAlloc) {
      on_device[{event.device, scope.outermost_operator}].allocated +=
          event.As<format::BlockAlloc>().size;
    } else if (event.kind == Kind::kOperatorTime) {
      auto& sum = on_device[{event.device, scope.outermost_operator}].device_ns;
      sum = sum.value_or(0) +
            static_cast<int64_t>(std::min(event.As<format::OperatorTime>().device_ns, kLongestNs));
      timed_devices.insert(event.device);
    } else if (event.kind == Kind::kScopeEnter && scope.is_outermost_operator) {
      began[event.thread] = event.time_ns;
    } else if (event.kind == Kind::kScopeExit && scope.is_outermost_operator) {
      if (const auto entry = began.extract(event.thread);
          entry && entry.mapped() <= event.time_ns) {
        OperatorFigures& figures = on_host[scope.outermost_operator];
        ++figures.calls;
        figures.host_ns += static_cast<int64_t>(
            std::min(static_cast<uint64_t>(event.time_ns) - static_cast<uint64_t>(entry.mapped()),
                     kLongestNs));
      }
    }
    return true;
  });
  if (!replayed.ok()) return replayed.status();

  std::map<int, OperatorTable> tables;
  for (const auto& [key, figures] : on_device) {
    tables[key.first][reading.symbols.text(key.second)] = figures;
  }
  for (auto& [device, table] : tables) {
    for (const auto& [name, host] : on_host) {
      OperatorFigures& figures = table[reading.symbols.text(name)];
      figures.calls = host.calls;
      figures.host_ns = host.host_ns;
      if (timed_devices.contains(device)) figures.device_ns = figures.device_ns.value_or(0);
    }
  }
  return tables;
}

}  // namespace vramshim
