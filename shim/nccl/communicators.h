// The process's communicators. Nothing here starts a recording.
#pragma once

#include <cstdint>

#include "shim/cuda/call.h"
#include "shim/nccl/api.h"

namespace vramshim::shim::nccl {

struct Communicator {
  uint8_t device;
  uint64_t calls;  // Collectives, sends and receives so far.
};

// NCCL is asked about it, so it must be ready for use.
Communicator AddCommunicator(const cuda::Call& call, Comm comm);

// Counts one more call. Adds a communicator that was not ready when it was made.
Communicator UseCommunicator(const cuda::Call& call, Comm comm);

void RemoveCommunicator(Comm comm);

}  // namespace vramshim::shim::nccl
