#include "shim/cuda/sharing.h"

#include <cstdint>
#include <optional>

#include "shim/cuda/allocations.h"
#include "shim/cuda/devices.h"
#include "shim/cuda/events.h"
#include "shim/cuda/guarded.h"
#include "shim/cuda/virtual_allocations.h"

namespace vramshim::shim::cuda {
namespace {

struct Exports {
  uint64_t by_device[256] = {};
};
constinit Guarded<Exports> exports;

void RecordExport(const Call& call, uint64_t argument, const PhysicalMemory& memory) {
  const bool is_known = memory.key != format::kUnknown;
  const recorder::Origin origin = OriginOf(call, is_known ? memory.device : CurrentDevice());
  RecordCall(call, origin, argument, is_known ? memory.size : format::kUnknown);
  if (!call.succeeded()) return;
  const auto counts = exports.Lock();
  recorder::Write(origin, format::DriverExport{.count = ++counts->by_device[origin.device],
                                               .allocation = memory.key});
}

}  // namespace

void ExportPointer(const Call& call, void*, CUdeviceptr address) {
  if (!recorder::Active()) return;
  const std::optional<Allocation> known = allocations.Lock()->Find(address);
  RecordExport(call, address,
               known ? PhysicalMemory{address, known->size, known->device} : PhysicalMemory{});
}

void ExportHandle(const Call& call, void*, CUmemGenericAllocationHandle handle) {
  if (!recorder::Active()) return;
  const PhysicalMemory memory = virtual_allocations.Lock()->Find(handle);
  RecordExport(call, handle, memory);
}

void ImportPointer(const Call& call, CUdeviceptr* out) {
  NoteCallOn(call, reinterpret_cast<const void*>(OutputOf(call, out)));
}

void ImportHandle(const Call& call, CUmemGenericAllocationHandle* out) {
  if (call.succeeded() && recorder::Active()) virtual_allocations.Lock()->Import(*out);
  ImportPointer(call, out);
}

void CloseImport(const Call& call, CUdeviceptr address) {
  NoteCallOn(call, reinterpret_cast<const void*>(address));
}

}  // namespace vramshim::shim::cuda
