#include "shim/system/sampler.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <new>
#include <utility>

#include "common/probe/cgroup.h"
#include "common/probe/host.h"
#include "common/probe/nvml.h"
#include "common/probe/shares.h"
#include "common/settings.h"
#include "recorder/fact_names.h"
#include "recorder/writer.h"
#include "shim/system/loader.h"
#include "shim/system/loader_locks.h"
#include "shim/system/nvml_gate.h"
#include "shim/system/schedule.h"

namespace vramshim::shim {
namespace {

using recorder::kMillisecond;
using recorder::internal::Now;

constexpr std::string_view kDeviceLayer = "device_samples";
constexpr std::string_view kHostLayer = "host_samples";
constexpr std::string_view kNoThread = "A thread could not be started.";
constexpr size_t kMaxDevices = 64;

struct SampledDevice {
  std::atomic<bool> is_wanted = false;  // Set after `uuid`.
  std::atomic<int64_t> held = 0;
  std::atomic<int64_t> held_at_sampled_peak = 0;
  std::atomic<bool> was_given_context = false;
  std::atomic<bool> was_refused_context = false;
  char uuid[48] = {};

  // The sampler's own.
  bool is_looked_up = false;
  probe::Nvml::Device handle = nullptr;
  size_t neighbour_count = 0;
};

struct State {
  Schedule host_schedule;
  Schedule device_schedule;
  std::atomic<bool> has_started_nvml = false;
  std::atomic<bool> first_sample_is_awaited = true;
  std::atomic<uint64_t> wait_debt_ns = 0;
  SampledDevice devices[kMaxDevices];
};

constinit State state;

// Of MemoryCall.
constinit std::atomic<uint32_t> calls_begun = 0;
constinit std::atomic<uint32_t> calls_ended = 0;
constinit thread_local uint32_t calls_on_this_thread = 0;

uint64_t PeriodNs() { return GetSettings().sample_ms * kMillisecond; }

uint64_t Stored(probe::Figure figure) { return figure.value_or(format::kUnknown); }

void* SampleHost(void*) {
  recorder::LeaveDescriptorTable();
  const probe::Cgroup cgroup;
  if (!cgroup.folder().empty()) recorder::WriteFact(fact::kCgroup, cgroup.folder());
  probe::Descendants children;
  uint64_t count_children_at = 0;
  while (recorder::Active()) {
    const Schedule::Turn turn(state.host_schedule, PeriodNs());
    // Counting reads the whole process table, so it may take only a hundredth of the time.
    if (const uint64_t start = Now(); start >= count_children_at && !turn.is_urgent()) {
      const uint64_t work_before = ThreadTimeNs();
      children = probe::ReadDescendants(getpid());
      count_children_at = start + ((ThreadTimeNs() - work_before) * 100);
    }
    const probe::ProcessMemory own = probe::ReadProcessMemory(getpid());
    const probe::MachineMemory machine = probe::ReadMachineMemory();
    const recorder::Origin origin = {.device = format::kHostDevice};
    recorder::Write(
        origin, format::HostSample{0, Stored(own.resident), Stored(own.shared), Stored(own.pinned),
                                   Stored(children.memory), Stored(children.count),
                                   Stored(machine.available), Stored(machine.total)});
    if (const probe::CgroupMemory group = cgroup.Read(); group.used) {
      recorder::Write(origin, format::CgroupSample{0, *group.used, Stored(group.reclaimable),
                                                   Stored(group.limit), Stored(group.oom_kills)});
    }
  }
  state.host_schedule.set_running(false);
  return nullptr;
}

// Returns whether the sample is steady.
bool WriteDeviceSample(const probe::Nvml& nvml, uint8_t number, bool is_in_pid_namespace) {
  SampledDevice& device = state.devices[number];
  const uint32_t ended_before = calls_ended.load();
  const probe::DeviceUse use = nvml.Read(device.handle);
  probe::Shares shares = probe::SplitUse(use, is_in_pid_namespace);
  if (!shares.own && device.was_refused_context && !device.was_given_context && device.held == 0) {
    shares.own = 0;
    if (use.reserved) shares.others = use.used;
  }

  // They come first, so that whoever has read a sample also has its neighbours.
  const size_t places = std::max(std::exchange(device.neighbour_count, shares.neighbour_count),
                                 shares.neighbour_count);
  for (size_t place = 0; place < places; ++place) {
    const probe::DeviceProcess neighbour =
        place < shares.neighbour_count ? shares.neighbours[place] : probe::DeviceProcess{};
    recorder::Write({.device = number},
                    format::NeighbourSample{place, neighbour.used.value_or(0),
                                            neighbour.pid == 0 ? format::kUnknown : neighbour.pid});
  }
  const bool is_steady = calls_begun.load() == ended_before;
  recorder::Write(
      {.device = number, .flags = is_steady ? uint8_t{0} : format::kUnsteady},
      format::DeviceSample{0, Stored(use.used), Stored(use.free), Stored(use.total),
                           Stored(shares.own), Stored(shares.others), Stored(use.utilisation)});
  return is_steady;
}

// Whether there is a device to sample.
bool LookUp(const probe::Nvml& nvml, SampledDevice& device) {
  if (!device.is_wanted.load()) return false;
  if (!std::exchange(device.is_looked_up, true)) {
    device.handle = nvml.DeviceWithUuid(device.uuid);
    if (device.handle == nullptr) {
      recorder::WriteFact(fact::kGap, kDeviceLayer,
                          "NVML does not know a device that is in use, so it has no samples.");
    }
  }
  return device.handle != nullptr;
}

// Afterwards, opening it only finds it.
void LoadNvml() {
  while (true) {
    if (const NvmlGate gate; IfLoaderIsFree([] { dlopen(probe::kNvmlLibrary, RTLD_LAZY); })) return;
    usleep(1000);
  }
}

bool OpenNvml(probe::Nvml& nvml) {
  LoadNvml();
  const NvmlGate gate;
  const char* const problem = nvml.Open(NextDlsym());
  recorder::WriteFact(fact::kLayer, kDeviceLayer, problem == nullptr ? fact::kLayerOn : problem);
  if (const probe::NvmlText version = nvml.DriverVersion(); version.text[0] != '\0') {
    recorder::WriteFact(fact::kVersion, "nvidia_driver", version.text);
  }
  return problem == nullptr;
}

// This thread keeps the job's descriptors: NVML's are shared with whoever else uses it.
void* SampleDevices(void*) {
  probe::Nvml nvml;
  const bool is_open = OpenNvml(nvml);
  if (is_open) GuardForkAndExit();
  const bool is_in_pid_namespace = probe::IsInPidNamespace();
  // A job that never stops calling the driver must not keep the sampler busy.
  constexpr int kMaxRetries = 3;
  for (int retries = 0; is_open && recorder::Active();) {
    const Schedule::Turn turn(state.device_schedule, PeriodNs());
    bool is_steady = true;
    for (size_t number = 0; number < kMaxDevices; ++number) {
      if (!state.devices[number].is_wanted.load()) continue;
      const NvmlGate gate;
      if (LookUp(nvml, state.devices[number])) {
        is_steady &= WriteDeviceSample(nvml, number, is_in_pid_namespace);
      }
    }
    state.first_sample_is_awaited.store(false);
    retries = is_steady ? 0 : std::min(retries, kMaxRetries) + 1;
    if (retries != 0 && retries <= kMaxRetries) SampleSoon();
  }
  state.device_schedule.set_running(false);
  return nullptr;
}

bool Launch(const char* name, void* (*run)(void*), Schedule& schedule) {
  schedule.set_running(true);
  const bool started = recorder::StartThread(name, run, nullptr);
  if (!started) schedule.set_running(false);
  return started;
}

}  // namespace

MemoryCall::MemoryCall() {
  ++calls_on_this_thread;
  calls_begun.fetch_add(1);
}

MemoryCall::~MemoryCall() {
  calls_ended.fetch_add(1);
  --calls_on_this_thread;
}

void StartSampling() {
  if (PeriodNs() == 0) {
    recorder::WriteFact(fact::kLayer, "samples", "Switched off by VRAMSHIM_SAMPLE_MS=0.");
    return;
  }
  const bool started = Launch("vramshim-host", SampleHost, state.host_schedule);
  recorder::WriteFact(fact::kLayer, kHostLayer, started ? fact::kLayerOn : kNoThread);
}

void ForgetSamplingAfterFork() {
  new (&state) State;
  calls_begun.store(calls_on_this_thread);
  calls_ended.store(0);
}

void SampleDevice(uint8_t device, const char* uuid) {
  if (device >= kMaxDevices || PeriodNs() == 0 || state.devices[device].is_wanted.load()) return;
  const int saved_errno = errno;
  SampledDevice& sampled = state.devices[device];
  std::snprintf(sampled.uuid, sizeof(sampled.uuid), "%s", uuid);
  sampled.is_wanted.store(true);
  SampleSoon();
  if (!state.has_started_nvml.exchange(true)) {
    // Stands if the job ends first.
    recorder::WriteFact(fact::kLayer, kDeviceLayer, probe::kNvmlIsPending);
    GuardForkAndExit();
    if (!Launch("vramshim-nvml", SampleDevices, state.device_schedule)) {
      recorder::WriteFact(fact::kLayer, kDeviceLayer, kNoThread);
    }
  }
  errno = saved_errno;
}

void SampleSoon() { state.device_schedule.AskSoon(); }

void NoteContextRequest(uint8_t device, bool is_granted) {
  if (device >= kMaxDevices) return;
  SampledDevice& sampled = state.devices[device];
  (is_granted ? sampled.was_given_context : sampled.was_refused_context).store(true);
}

void NoteDeviceBytes(uint8_t device, int64_t change) {
  if (device >= kMaxDevices) return;
  constexpr int64_t kLeastGrowth = 16 << 20;
  constexpr int64_t kGrowthFraction = 128;
  SampledDevice& sampled = state.devices[device];
  const int64_t held = sampled.held.fetch_add(change) + change;
  const int64_t peak = sampled.held_at_sampled_peak.load();
  if (held < peak + std::max(kLeastGrowth, peak / kGrowthFraction)) return;
  sampled.held_at_sampled_peak.store(held);
  SampleSoon();
}

void SampleNow() {
  // Each wait is paid off over ten times its length, so a loop of failures loses little time.
  constexpr uint64_t kMaxWait = 250 * kMillisecond;
  constexpr uint64_t kDebtFactor = 10;
  constexpr uint64_t kMaxDebt = 2 * kMaxWait * kDebtFactor;
  const uint64_t start = Now();
  const uint64_t paid_off_at = std::max(state.wait_debt_ns.load(), start);
  if (!recorder::Active() || paid_off_at - start > kMaxDebt) return SampleSoon();
  const int saved_errno = errno;
  // This thread changes nothing while it waits.
  calls_ended.fetch_add(calls_on_this_thread);
  const uint32_t of_devices = state.device_schedule.AskNow();
  const uint32_t of_host = state.host_schedule.AskNow();
  // NVML can be slow to start, and only its sample can explain a GPU that was full from the outset.
  constexpr uint64_t kFirstWait = 2 * recorder::kSecond;
  const bool is_first = state.first_sample_is_awaited.exchange(false);
  state.device_schedule.WaitFor(of_devices, start + (is_first ? kFirstWait : kMaxWait));
  state.host_schedule.WaitFor(of_host, start + kMaxWait);
  calls_begun.fetch_add(calls_on_this_thread);
  state.wait_debt_ns.store(paid_off_at + (std::min(Now() - start, kMaxWait) * kDebtFactor));
  errno = saved_errno;
}

}  // namespace vramshim::shim
