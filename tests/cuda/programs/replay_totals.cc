// replay_totals FOLDER: prints the model's state at each cuCtxSetLimit, which test programs call
// to mark a moment. One JSON object a line.
#include <cstdio>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "reader/input/catalog.h"
#include "reader/model/replay.h"

namespace vramshim::testing {
namespace {

std::string Describe(const DeviceSnapshot& device) {
  std::vector<std::string> pools;
  for (const DriverPool& pool : device.pools) {
    if (pool.destroyed) continue;
    pools.push_back(absl::StrFormat(R"("%d": [%d, %d])", pool.handle, pool.requested,
                                    pool.reserved.value_or(0)));
  }
  uint64_t exported = 0;
  for (const DriverAllocation& allocation : device.driver_allocations) {
    if (allocation.exported != 0) exported += allocation.size;
  }
  return absl::StrFormat(
      R"("%d": {"bytes": %d, "contexts": %d, "exports": %d, "exported": %d, "pools": {%s}})",
      device.device, device.usage.driver, device.usage.contexts, device.usage.exports, exported,
      absl::StrJoin(pools, ", "));
}

void Print(const Model& model) {
  std::vector<std::string> devices;
  for (const Device* device : model.devices()) {
    devices.push_back(Describe(device->Snapshot(model.now())));
  }
  absl::PrintF("{\"pinned\": %d, \"devices\": {%s}}\n", model.pinned_host_bytes(),
               absl::StrJoin(devices, ", "));
}

absl::Status Run(const std::string& folder) {
  const absl::StatusOr<Catalog> catalog = OpenCatalog({&folder, 1});
  if (!catalog.ok()) return catalog.status();
  Symbols symbols;
  const auto print_at_marks = [&](const Event& event, const Model& model) {
    if (event.kind == format::Kind::kDriverCall &&
        symbols.text(event.As<format::DriverCall>().function) == "cuCtxSetLimit") {
      Print(model);
    }
    return true;
  };
  return Replay({*catalog->jobs[0].processes[0], symbols}, print_at_marks).status();
}

}  // namespace
}  // namespace vramshim::testing

int main(int, char** arguments) {
  const absl::Status status = vramshim::testing::Run(arguments[1]);
  if (!status.ok()) absl::FPrintF(stderr, "%s\n", status.message());
  return status.ok() ? 0 : 1;
}
