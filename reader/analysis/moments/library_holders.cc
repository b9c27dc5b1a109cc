#include "reader/analysis/moments/library_holders.h"

#include <utility>

#include "reader/analysis/moments/libraries.h"

namespace vramshim {

ByLibrary FindByLibrary(const DeviceSnapshot& snapshot, const Reading& reading,
                        std::optional<uint64_t> device_free, size_t limit, Sites& sites) {
  ByLibrary result{AccountFor(snapshot, reading.source.info(), reading.symbols, device_free)};
  for (Library& library : FindLibraries(snapshot, reading.symbols).largest) {
    DeviceSnapshot own;
    own.driver_allocations = std::move(library.allocations);
    result.libraries.push_back(
        {library.owner, FindHolders(own, Layer::kDriver, GroupBy::kLine, limit, sites)});
  }
  return result;
}

}  // namespace vramshim
