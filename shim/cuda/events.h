// What the hooks of all families share: where the thread is, and the records that change no total.
#pragma once

#include <cstdint>
#include <string_view>

#include "recorder/record_kinds.h"
#include "recorder/writer.h"

namespace vramshim::shim::cuda {

struct ThreadState {
  bool is_in_driver_hook;
  bool is_in_runtime_hook;
  bool saw_driver_call;  // An allocation or a free, since the runtime hook was entered.
};
extern constinit thread_local ThreadState this_thread;

// For a driver hook's records: marks them as nested if a runtime hook is above.
recorder::Origin DriverOrigin(uint8_t device = format::kNoDevice);

// Whether a call that failed is worth recording. Of all errors only a lack of memory starts a
// recording, so a process that merely probes for a GPU leaves no file.
bool ShouldRecordFailure(int error, uint8_t device);

void RecordFailure(const recorder::Origin& origin, uint64_t size, format::Family family, int error);

void RecordCall(const recorder::Origin& origin, std::string_view function, uint64_t address,
                uint64_t size, int error);

}  // namespace vramshim::shim::cuda
