// The PyTorch functions that the shim stands in front of. A mangled name fixes the parameters, so
// a version that changes them simply is not hooked.
#include <unwind.h>

#include <cstdint>

#include "common/settings.h"
#include "recorder/writer.h"
#include "shim/system/simulator_frees.h"
#include "shim/torch/abi.h"
#include "shim/torch/allocator_events.h"
#include "shim/torch/allocator_settings.h"
#include "shim/torch/attach.h"
#include "shim/torch/autograd.h"
#include "shim/torch/real.h"

#define VRAMSHIM_DEVICE_COUNT "_ZN3c104cuda28device_count_ensure_non_zeroEv"
#define VRAMSHIM_REPORT_OOM "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"
#define VRAMSHIM_NEXT_SEQUENCE "_ZN2at15sequence_number17get_and_incrementEv"
#define VRAMSHIM_SET_SETTINGS "_ZN3c104cuda20CUDACachingAllocator20setAllocatorSettingsE"
#define VRAMSHIM_PARSE_SETTINGS \
  "_ZN3c1016CachingAllocator26AcceleratorAllocatorConfig9parseArgsE" VRAMSHIM_STRING
#define VRAMSHIM_EVALUATE                                                                    \
  "_ZN5torch8autograd6Engine17evaluate_functionERSt10shared_ptrINS0_9GraphTaskEEPNS0_4NodeE" \
  "RNS0_11InputBufferERKS2_INS0_10ReadyQueueEE"
#define VRAMSHIM_EXECUTE                                                                           \
  "_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS" \
  "7_"

namespace vramshim::shim::torch {

#pragma GCC visibility push(default)
int8_t DeviceCountEnsureNonZero() asm(VRAMSHIM_DEVICE_COUNT);
void ReportMemoryUsage(void* block, int64_t size, uint64_t allocated, uint64_t reserved,
                       Device device) asm(VRAMSHIM_REPORT_MEMORY_USAGE);
void ReportOutOfMemory(int64_t size, uint64_t allocated, uint64_t reserved,
                       Device device) asm(VRAMSHIM_REPORT_OOM);
void SetSettings(const StdString& settings) asm(VRAMSHIM_SET_SETTINGS VRAMSHIM_STRING);
void SetSettingsOldAbi(const StdString& settings) asm(VRAMSHIM_SET_SETTINGS VRAMSHIM_OLD_STRING);
// Newer versions call this instead.
void ParseSettings(void* config, const StdString& settings) asm(VRAMSHIM_PARSE_SETTINGS);
uint64_t NextSequenceNumber() asm(VRAMSHIM_NEXT_SEQUENCE);
void Evaluate(void* engine, void* task, void* node, void* inputs,
              const void* queue) asm(VRAMSHIM_EVALUATE);
Vector Execute(void* engine, const void* roots, const void* inputs, bool keep_graph,
               bool create_graph, bool accumulate, const void* outputs) asm(VRAMSHIM_EXECUTE);
// Newer versions take one more flag.
Vector ExecuteWithFlag(void* engine, const void* roots, const void* inputs, bool keep_graph,
                       bool create_graph, bool accumulate, const void* outputs,
                       bool flag) asm(VRAMSHIM_EXECUTE "b");
#pragma GCC visibility pop

// A personality routine: the unwinder calls it for CallEngine's frame as an exception passes.
extern "C" [[gnu::used]] _Unwind_Reason_Code VramshimLeaveEngine(int /*version*/,
                                                                 _Unwind_Action actions,
                                                                 uint64_t /*kind*/,
                                                                 _Unwind_Exception* /*exception*/,
                                                                 _Unwind_Context* /*context*/) {
  if ((actions & _UA_CLEANUP_PHASE) != 0) BackwardCall::EndInnermost();
  return _URC_CONTINUE_UNWIND;
}

namespace {

constinit Real<decltype(DeviceCountEnsureNonZero)> device_count(kC10Cuda, VRAMSHIM_DEVICE_COUNT);
constinit Real<decltype(ReportMemoryUsage)> report_usage(kC10, VRAMSHIM_REPORT_MEMORY_USAGE);
constinit Real<decltype(ReportOutOfMemory)> report_oom(kC10, VRAMSHIM_REPORT_OOM);
constinit Real<decltype(SetSettings)> set_settings(kC10Cuda, VRAMSHIM_SET_SETTINGS VRAMSHIM_STRING);
constinit Real<decltype(SetSettings)> set_settings_old_abi(
    kC10Cuda, VRAMSHIM_SET_SETTINGS VRAMSHIM_OLD_STRING);
constinit Real<decltype(ParseSettings)> parse_settings(kC10, VRAMSHIM_PARSE_SETTINGS);
constinit Real<decltype(NextSequenceNumber)> next_sequence(kTorchCpu, VRAMSHIM_NEXT_SEQUENCE);
constinit Real<decltype(Evaluate)> evaluate(kTorchCpu, VRAMSHIM_EVALUATE);
constinit Real<decltype(Execute)> execute(kTorchCpu, VRAMSHIM_EXECUTE);
constinit Real<decltype(ExecuteWithFlag)> execute_with_flag(kTorchCpu, VRAMSHIM_EXECUTE "b");

bool FollowsAutograd() { return IsWatchingAutograd() && recorder::Active(); }

bool WantsReport(Device device) {
  if (device.type != Device::kCuda) return false;
  if (HasTracker()) return true;
  if (Disabled()) return false;
  NoteUntrackedAllocator();
  return true;
}

// Keeps the frame of a function whose last act is a call.
struct NoTailCall {
  ~NoTailCall() { asm volatile(""); }
};

template <typename... Arguments>
[[gnu::noinline]] Vector CallEngine(Vector (*engine)(Arguments...), Arguments... arguments) {
  asm volatile(".cfi_personality 0x1b, VramshimLeaveEngine");  // 0x1b: a relative address.
  const NoTailCall frame;
  return engine(arguments...);
}

template <typename... Arguments>
Vector RunBackward(Vector (*engine)(Arguments...), Arguments... arguments) {
  if (!FollowsAutograd()) return engine(arguments...);
  const BackwardCall call;
  return CallEngine(engine, arguments...);
}

}  // namespace

int8_t DeviceCountEnsureNonZero() {
  const int8_t count = device_count.For(__builtin_return_address(0))();
  if (!Disabled()) Attach(count);
  return count;
}

void ReportMemoryUsage(void* block, int64_t size, uint64_t allocated, uint64_t reserved,
                       Device device) {
  if (WantsReport(device)) {
    OnUsageReport(static_cast<uint8_t>(device.index), reinterpret_cast<uintptr_t>(block), size,
                  {allocated, reserved});
    if (size < 0) TellSimulatorOfFree(block, static_cast<uint64_t>(-size));
  }
  report_usage.For(__builtin_return_address(0))(block, size, allocated, reserved, device);
}

void ReportOutOfMemory(int64_t size, uint64_t allocated, uint64_t reserved, Device device) {
  if (WantsReport(device)) {
    OnOomReport(static_cast<uint8_t>(device.index), static_cast<uint64_t>(size),
                {allocated, reserved});
  }
  report_oom.For(__builtin_return_address(0))(size, allocated, reserved, device);
}

void SetSettings(const StdString& settings) {
  set_settings.For(__builtin_return_address(0))(settings);
  ChangeAllocatorSettings(settings.characters);
}

void SetSettingsOldAbi(const StdString& settings) {
  set_settings_old_abi.For(__builtin_return_address(0))(settings);
  ChangeAllocatorSettings(settings.characters);
}

void ParseSettings(void* config, const StdString& settings) {
  parse_settings.For(__builtin_return_address(0))(config, settings);
  ChangeAllocatorSettings(settings.characters);
}

// Every autograd node takes a number as it is made, whether or not its operator allocates.
uint64_t NextSequenceNumber() {
  const uint64_t sequence = next_sequence.For(__builtin_return_address(0))();
  if (FollowsAutograd()) OnNodeMade(sequence);
  return sequence;
}

void Evaluate(void* engine, void* task, void* node, void* inputs, const void* queue) {
  if (FollowsAutograd()) OnNodeTurn();
  evaluate.For(__builtin_return_address(0))(engine, task, node, inputs, queue);
}

Vector Execute(void* engine, const void* roots, const void* inputs, bool keep_graph,
               bool create_graph, bool accumulate, const void* outputs) {
  return RunBackward(execute.For(__builtin_return_address(0)), engine, roots, inputs, keep_graph,
                     create_graph, accumulate, outputs);
}

Vector ExecuteWithFlag(void* engine, const void* roots, const void* inputs, bool keep_graph,
                       bool create_graph, bool accumulate, const void* outputs, bool flag) {
  return RunBackward(execute_with_flag.For(__builtin_return_address(0)), engine, roots, inputs,
                     keep_graph, create_graph, accumulate, outputs, flag);
}

}  // namespace vramshim::shim::torch
