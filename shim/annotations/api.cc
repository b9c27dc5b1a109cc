// The functions of vramshim.h.
#include <cstdint>
#include <string_view>

#define VRAMSHIM_IMPLEMENTATION
#include "common/settings.h"
#include "include/vramshim.h"
#include "recorder/definitions.h"
#include "recorder/recorder.h"
#include "shim/annotations/annotations.h"
#include "shim/torch/allocator_events.h"
#include "shim/torch/steps.h"

namespace {

namespace annotations = vramshim::shim::annotations;
namespace format = vramshim::format;
namespace recorder = vramshim::recorder;
namespace torch = vramshim::shim::torch;
using annotations::Channel;
using vramshim::shim::Disabled;

static_assert(VRAMSHIM_ROLE_PARAMETER == static_cast<int>(format::TensorRole::kParameter) &&
              VRAMSHIM_ROLE_GRADIENT == static_cast<int>(format::TensorRole::kGradient) &&
              VRAMSHIM_ROLE_OPTIMIZER_STATE ==
                  static_cast<int>(format::TensorRole::kOptimizerState) &&
              VRAMSHIM_ROLE_BUFFER == static_cast<int>(format::TensorRole::kBuffer));

std::string_view View(const char* text) { return text != nullptr ? text : ""; }

bool IsDevice(int device) { return device >= 0 && device < format::kHostDevice; }

}  // namespace

int vramshim_is_active() { return Disabled() ? 0 : 1; }

void vramshim_phase_push(const char* name) {
  if (!Disabled()) annotations::Push(Channel::kPhase, View(name), format::ScopeSource::kUser);
}

void vramshim_phase_pop() { annotations::Pop(Channel::kPhase); }

void vramshim_module_push(const char* path) {
  if (!Disabled()) annotations::Push(Channel::kModule, View(path), format::ScopeSource::kModule);
}

void vramshim_module_pop() { annotations::Pop(Channel::kModule); }

void vramshim_value(const char* name, double value) { annotations::WriteValue(View(name), value); }

void vramshim_step() { torch::EndUsersStep(); }

uint64_t vramshim_mark(const char* text) { return annotations::WriteMark(View(text)); }

void vramshim_label(const void* address, const char* name, const char* shape, const char* dtype,
                    int role) {
  if (!recorder::Active()) return;
  const bool has_role = role >= VRAMSHIM_ROLE_PARAMETER && role <= VRAMSHIM_ROLE_BUFFER;
  recorder::Write(
      {}, format::BlockLabel{.address = reinterpret_cast<uintptr_t>(address),
                             .name = recorder::InternString(View(name)),
                             .shape = recorder::InternString(View(shape)),
                             .dtype = recorder::InternString(View(dtype)),
                             .role = has_role ? static_cast<uint64_t>(role) : format::kUnknown});
}

int64_t vramshim_allocated_bytes(int device) {
  return IsDevice(device) ? torch::AllocatedBytes(device) : -1;
}

int64_t vramshim_peak_allocated_bytes(int device) {
  return IsDevice(device) ? torch::PeakAllocatedBytes(device) : -1;
}

void vramshim_reset_peak(int device) {
  if (IsDevice(device)) torch::ResetPeak(device);
}

const char* vramshim_flush() {
  if (!recorder::Active()) return nullptr;
  recorder::Flush();
  return recorder::JobFolder();
}
