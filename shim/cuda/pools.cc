#include "shim/cuda/pools.h"

#include <sched.h>

#include <atomic>

#include "shim/cuda/devices.h"
#include "shim/cuda/events.h"
#include "shim/cuda/gaps.h"
#include "shim/cuda/graphs.h"
#include "shim/cuda/guarded.h"
#include "shim/cuda/keyed_table.h"

namespace vramshim::shim::cuda {
namespace {

struct Pools {
  KeyedTable<Pool> by_handle;
  uint64_t last_reading = 0;
};
constinit Guarded<Pools> pools;
constinit std::atomic<bool> is_any_pool_used;

void Write(uint64_t handle, const Pool& pool, bool is_destroyed = false) {
  recorder::Write({.device = pool.device},
                  format::DriverPool{handle, pool.reserved, is_destroyed ? 1U : 0U});
}

// No lock is held while the driver answers. So readings are numbered beforehand, and the latest to
// be asked for wins: it was taken after the calls behind all earlier ones.
void Measure(uint64_t handle) {
  uint64_t reading = 0;
  {
    const auto known = pools.Lock();
    Pool* const pool = known->by_handle.Find(handle);
    if (pool == nullptr || pool->is_closing) return;
    ++pool->askers;
    reading = ++known->last_reading;
  }
  cuuint64_t reserved = 0;
  const bool is_answered =
      AskOutsideCapture("cuMemPoolGetAttribute", reinterpret_cast<CUmemoryPool>(handle),
                        CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, static_cast<void*>(&reserved));
  const auto known = pools.Lock();
  Pool* const pool = known->by_handle.Find(handle);
  if (pool == nullptr) return;
  --pool->askers;
  if (!is_answered && pool->reading == 0) WriteGap(Gap::kPoolSize);
  if (!is_answered || reading < pool->reading) return;
  pool->reading = reading;
  if (reserved == pool->reserved) return;
  pool->reserved = reserved;
  Write(handle, *pool);
}

// In order of handle, which stays put while other threads add and remove pools. Zero at the end.
uint64_t NextThatHoldsMemory(uint64_t after) {
  uint64_t next = 0;
  const auto known = pools.Lock();
  for (const auto& [handle, pool] : known->by_handle.entries()) {
    if (pool.reserved != 0 && handle > after && (next == 0 || handle < next)) next = handle;
  }
  return next;
}

std::optional<uint8_t> DeviceOfPool(CUmemoryPool handle) {
  const auto known = pools.Lock();
  const Pool* const pool = known->by_handle.Find(KeyOf(handle));
  if (pool == nullptr || pool->device == format::kNoDevice) return std::nullopt;
  return pool->device;
}

template <typename Value>
Value AttributeOf(CUdeviceptr address, CUpointer_attribute attribute, Value otherwise) {
  Value value = otherwise;
  return AskOutsideCapture("cuPointerGetAttribute", static_cast<void*>(&value), attribute, address)
             ? value
             : otherwise;
}

// The stream's device need not be the thread's, and a default pool may be in host memory.
uint8_t DeviceOfPointer(CUdeviceptr address) {
  if (AttributeOf(address, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_MEMORYTYPE_DEVICE) ==
      CU_MEMORYTYPE_HOST) {
    return format::kHostDevice;
  }
  return DeviceNumber(
      AttributeOf<int>(address, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CurrentDevice()));
}

void Track(CUmemoryPool handle, uint8_t device) {
  const auto known = pools.Lock();
  if (Pool* const pool = known->by_handle.Find(KeyOf(handle))) {
    pool->device = device;
  } else {
    known->by_handle.Put(KeyOf(handle), {device});
  }
}

}  // namespace

void MeasurePools() {
  if (!is_any_pool_used.load(std::memory_order_relaxed) || !recorder::Active()) return;
  for (uint64_t handle = NextThatHoldsMemory(0); handle != 0;
       handle = NextThatHoldsMemory(handle)) {
    Measure(handle);
  }
}

void RecordPooled(const Call& call, uint64_t address, uint64_t size, CUmemoryPool pool,
                  CUstream stream) {
  if (address != 0 && IsCapturing(call, stream)) {
    RecordAllocNode(call, DeviceOfPool(pool).value_or(CurrentDevice()), address, size);
    return;
  }
  // A runtime's call is then only noted, and the driver has been asked already.
  const bool is_new = address != 0 && !(call.is_runtime && this_thread.saw_driver_call);
  if (is_new && pool == nullptr) {
    pool = AttributeOf<CUmemoryPool>(address, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, nullptr);
  }
  const std::optional<uint8_t> known_device = DeviceOfPool(pool);
  const uint8_t device = known_device ? *known_device
                         : is_new     ? DeviceOfPointer(address)
                                      : CurrentDevice();
  if (is_new && RecordUseOf(device)) {
    is_any_pool_used.store(true, std::memory_order_relaxed);
    if (pool == nullptr) WriteGap(Gap::kPoolSize);
    if (pool != nullptr && !known_device) Track(pool, device);
    Measure(KeyOf(pool));
  }
  RecordAllocation(call, address, {format::Family::kPooled, size, device, KeyOf(pool)});
}

// Forgotten before the call, as another thread may be given the same handle before it returns.
PendingPoolEnd::PendingPoolEnd(CUmemoryPool handle) : handle_(handle) {
  // The driver must not be asked about a pool that is gone, so those who are asking finish first.
  for (;; sched_yield()) {
    const auto known = pools.Lock();
    Pool* const pool = known->by_handle.Find(KeyOf(handle));
    if (pool == nullptr) return;
    pool->is_closing = true;
    if (pool->askers != 0) continue;
    ended_ = *pool;
    if (pool->reserved != 0) Write(KeyOf(handle), *pool, /*is_destroyed=*/true);
    known->by_handle.Erase(KeyOf(handle));
    return;
  }
}

void PendingPoolEnd::Finish(const Call& call) {
  if (!ended_ || call.succeeded()) return;
  ended_->is_closing = false;
  const auto known = pools.Lock();
  known->by_handle.Put(KeyOf(handle_), *ended_);
  if (ended_->reserved != 0) Write(KeyOf(handle_), *ended_);
}

void MemAllocAsync(const Call& call, CUdeviceptr* out, size_t size, CUstream stream) {
  RecordPooled(call, OutputOf(call, out), size, nullptr, stream);
}

void MemAllocFromPoolAsync(const Call& call, CUdeviceptr* out, size_t size, CUmemoryPool pool,
                           CUstream stream) {
  RecordPooled(call, OutputOf(call, out), size, pool, stream);
}

PendingFree MemFreeAsync(const Call& call, CUdeviceptr address, CUstream stream) {
  return {call, address, recorder::Active() && IsCapturing(call, stream)};
}

void PoolCreate(const Call& call, CUmemoryPool* out, const CUmemPoolProps* properties) {
  if (call.succeeded()) Track(*out, DeviceAt(properties->location));
}

PendingPoolEnd PoolDestroy(const Call&, CUmemoryPool pool) { return PendingPoolEnd(pool); }

void PoolsMayHaveShrunk(const Call&) { MeasurePools(); }

}  // namespace vramshim::shim::cuda
