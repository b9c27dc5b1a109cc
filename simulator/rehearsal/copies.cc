#include "simulator/rehearsal/copies.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>

#include "simulator/driver/allocations.h"
#include "simulator/driver/driver.h"
#include "simulator/rehearsal/callers.h"
#include "simulator/rehearsal/doubts.h"
#include "simulator/rehearsal/python.h"

namespace vramshim::sim::rehearsal {
namespace {

constexpr size_t kHostPage = 4096;
constexpr size_t kLargestUpload = 1 << 20;
constexpr size_t kKeptBytes = 64 << 20;
constexpr uint64_t kNever = UINT64_MAX;  // In place of a count of launches: it is no upload.

void* Pointer(uint64_t address) { return reinterpret_cast<void*>(address); }

bool IsOnDevice(uint64_t address) {
  const Allocation* allocation = FindAllocation(address);
  return allocation != nullptr && allocation->charge.account != Account::kHost &&
         !allocation->charge.is_managed;
}

// Whole pages are dropped instead of written, so that they take no memory.
void Zero(uint64_t address, size_t bytes) {
  const uint64_t end = address + bytes;
  const uint64_t first = std::min(RoundUp(address, kHostPage), end);
  const uint64_t last = std::max(end - end % kHostPage, first);
  memset(Pointer(address), 0, first - address);
  memset(Pointer(last), 0, end - last);
  if (madvise(Pointer(first), last - first, MADV_DONTNEED) != 0) {
    memset(Pointer(first), 0, last - first);
  }
}

struct Upload {
  size_t bytes;
  uint64_t launches;  // While no kernel has been launched since, the contents are surely right.
  uint64_t number = 0;
};

// The device's ranges that hold what the host sent. Needs the driver's lock.
class Uploads {
 public:
  const Upload* Find(uint64_t address, size_t bytes) const {
    const auto found = ranges_.find(address);
    return found != ranges_.end() && found->second.bytes == bytes ? &found->second : nullptr;
  }

  void Forget(uint64_t address, size_t bytes) {
    auto range = ranges_.lower_bound(address);
    if (range != ranges_.begin()) --range;
    while (range != ranges_.end() && range->first < address + bytes) {
      range = range->first + range->second.bytes > address ? Remove(range) : std::next(range);
    }
  }

  // The range must be free of others.
  void Add(uint64_t address, Upload upload) {
    upload.number = ++count_;
    ranges_[address] = upload;
    by_age_[upload.number] = address;
    kept_ += RoundUp(upload.bytes, kHostPage);
    while (kept_ > kKeptBytes) Remove(ranges_.find(by_age_.begin()->second));
  }

 private:
  using Ranges = std::map<uint64_t, Upload>;

  Ranges::iterator Remove(Ranges::iterator range) {
    const auto& [address, upload] = *range;
    // The memory may have been freed, and its addresses given to the host.
    if (upload.bytes >= kHostPage && IsOnDevice(address) &&
        FindAllocation(address) == FindAllocation(address + upload.bytes - 1)) {
      Zero(address, upload.bytes);
    }
    kept_ -= RoundUp(upload.bytes, kHostPage);
    by_age_.erase(upload.number);
    return ranges_.erase(range);
  }

  Ranges ranges_;
  std::map<uint64_t, uint64_t> by_age_;
  size_t kept_ = 0;
  uint64_t count_ = 0;
};

void Write(uint64_t to, uint64_t from, size_t bytes) {
  // A collective's small result is real too, though nothing uploaded it.
  constexpr size_t kLargestResult = 64 << 10;
  Uploads& uploads = Global<Uploads>();
  std::optional<Upload> upload;
  if (!IsOnDevice(from)) {
    if (bytes <= kLargestUpload) upload = {bytes, Global<Driver>().launches};
  } else if (const Upload* source = uploads.Find(from, bytes)) {
    upload = *source;
  }
  if (to == from) return;
  uploads.Forget(to, bytes);
  if (upload || (bytes <= kLargestResult && IsOnDevice(from))) {
    memmove(Pointer(to), Pointer(from), bytes);
    uploads.Add(to, upload.value_or(Upload{bytes, kNever}));
  }
}

int64_t ChooseValue(uint64_t from, size_t bytes) {
  const Callers callers = FindCallers();
  if (callers.in_collective) return kAsItIs;
  if (callers.in_xla) return kUploadOrZeros;  // gpusim_rehearsal/jax_reads.py sees these.
  if (const auto answer = AskPython(from, bytes, callers)) return *answer;
  Doubt(callers.library + " reads values from the GPU, and what it does with them cannot be seen");
  return kUploadOrZeros;
}

}  // namespace

void Copy(uint64_t to, uint64_t from, size_t bytes) {
  if (bytes == 0) return;
  std::unique_lock lock(Global<Driver>().lock);
  if (IsOnDevice(to)) return Write(to, from, bytes);
  const Upload* const upload = Global<Uploads>().Find(from, bytes);
  const bool was_uploaded = upload != nullptr && upload->launches != kNever;
  const bool is_on_device = IsOnDevice(from);
  const bool is_right = was_uploaded && upload->launches == Global<Driver>().launches;
  lock.unlock();
  if (!is_on_device) {
    if (bytes <= Global<Driver>().settings.largest_copy) memmove(Pointer(to), Pointer(from), bytes);
    return;
  }
  const int64_t value = is_right ? kAsItIs : ChooseValue(from, bytes);
  if (value >= 0 && bytes <= sizeof value) {
    memcpy(Pointer(to), &value, bytes);
  } else if (value == kAsItIs ? bytes <= kLargestUpload : value == kUploadOrZeros && was_uploaded) {
    memcpy(Pointer(to), Pointer(from), bytes);
  } else if (bytes <= kLargestUpload) {
    memset(Pointer(to), 0, bytes);
  } else {
    Zero(to, bytes);
  }
}

bool Fill(uint64_t to, size_t bytes) {
  const std::lock_guard lock(Global<Driver>().lock);
  if (!IsOnDevice(to)) return bytes <= Global<Driver>().settings.largest_copy;
  Global<Uploads>().Forget(to, bytes);
  return bytes <= kHostPage;
}

// The shim calls this as a framework frees a block, which the driver would not otherwise see.
extern "C" bool gpusimBlockFreed(const void* block, uint64_t bytes) {
  if (!IsOn()) return false;
  const std::lock_guard lock(Global<Driver>().lock);
  Global<Uploads>().Forget(reinterpret_cast<uint64_t>(block), bytes);
  return true;
}

}  // namespace vramshim::sim::rehearsal
