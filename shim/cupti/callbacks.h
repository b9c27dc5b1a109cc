// Drives shim/cuda's handlers from CUPTI's callbacks, for driver calls that no hook is making.
#pragma once

#include <cupti_callbacks.h>

#include <span>

namespace vramshim::shim::cupti {

struct OpenCall;

// A row of driver_hooks.inc.
struct Traced {
  CUpti_CallbackId id;
  const char* symbol;
  void (*enter)(OpenCall& open, const void* parameters);
  void (*leave)(OpenCall& open, const void* parameters);
};
std::span<const Traced> TracedFunctions();

void OnCallback(void* unused, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);

}  // namespace vramshim::shim::cupti
