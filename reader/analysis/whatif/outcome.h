// How the recorded requests fare under one scenario.
#pragma once

#include <cstdint>
#include <optional>

#include "reader/model/state.h"

namespace vramshim::whatif {

struct FailedRequest {
  int device = 0;
  Mark mark;
  uint64_t bytes = 0;
  uint64_t shortfall = 0;
  bool by_library = false;  // Otherwise one to the allocator.
};

struct Outcome {
  uint64_t peak_reserved = 0;  // On the device that has the most.
  uint64_t retries = 0;
  // The first that the recording served and this did not. The device's replay stops there.
  std::optional<FailedRequest> new_failure;
  // Of the requests that failed in the recording:
  uint64_t ooms_served = 0;
  std::optional<FailedRequest> repeated_failure;  // The last that failed again.
  // What the allocator could still have got after the last that it served.
  std::optional<uint64_t> spare;
  // It chose between equal blocks by addresses that the recording does not hold.
  bool rests_on_guessed_addresses = false;

  bool fits() const { return !new_failure && !repeated_failure; }
  const std::optional<FailedRequest>& failure() const {
    return new_failure ? new_failure : repeated_failure;
  }
};

// The replay of unchanged settings, against the recording.
struct Agreement {
  uint64_t requests = 0;
  uint64_t same_blocks = 0;    // Served with the same address and size, or failed in both.
  uint64_t same_reserved = 0;  // After which as much was reserved.

  bool is_complete() const { return same_reserved == requests; }
};

}  // namespace vramshim::whatif
