// What the hooks ask the driver. These calls make no context, are legal during graph capture and
// leave the runtime's last error alone.
#pragma once

#include <cuda.h>

#include <cstdint>

namespace vramshim::shim::cuda {

// As records name it: format::kNoDevice if they cannot.
uint8_t DeviceNumber(CUdevice device);

// Of the calling thread. Null and format::kNoDevice without a context.
CUcontext CurrentContext();
uint8_t CurrentDevice();

// False if the driver does not say.
bool IsPrimaryContextGone(CUdevice device);

// Starts the recording if need be, and describes the device the first time. False if this process
// is not recorded.
bool RecordUseOf(uint8_t device);

}  // namespace vramshim::shim::cuda
