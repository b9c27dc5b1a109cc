// An NVML that misbehaves as ODD_NVML says: "mig", "old", "stranger", "no_driver", "late",
// "slow", "hung" or "long_entries".

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace {

constexpr unsigned long long kMiB = 1 << 20;

bool Is(std::string_view mode) { return std::getenv("ODD_NVML") == mode; }

std::atomic<bool> is_in_call = false;

// A real library would crash, or deadlock, only now and then.
void RequireNoCall() {
  if (Is("slow") && is_in_call) std::abort();
}

}  // namespace

extern "C" {

nvmlReturn_t nvmlInit_v2() {
  while (Is("hung")) pause();
  if (Is("late")) usleep(600'000);
  pthread_atfork(nullptr, nullptr, RequireNoCall);
  std::atexit(RequireNoCall);
  return Is("no_driver") ? NVML_ERROR_DRIVER_NOT_LOADED : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* device) {
  if (Is("stranger") || !std::string_view(uuid).starts_with(Is("mig") ? "MIG-" : "GPU-")) {
    return NVML_ERROR_NOT_FOUND;
  }
  *device = reinterpret_cast<nvmlDevice_t>(&is_in_call);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t, nvmlMemory_v2_t* memory) {
  if (Is("old")) return NVML_ERROR_FUNCTION_NOT_FOUND;
  is_in_call = true;
  if (Is("slow") && write(STDERR_FILENO, "in NVML\n", 8) > 0) usleep(400'000);
  is_in_call = false;
  *memory = {nvmlMemory_v2, 1000 * kMiB, 50 * kMiB, 650 * kMiB, 300 * kMiB};
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t, nvmlMemory_t* memory) {
  *memory = {1000 * kMiB, 650 * kMiB, 350 * kMiB};
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t, unsigned* count,
                                                     nvmlProcessInfo_v2_t* list) {
  *count = 1;
  *list = {static_cast<unsigned>(getpid()), 200 * kMiB};
  return NVML_SUCCESS;
}

// As the first drivers of series 535.
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t, unsigned* count,
                                                     nvmlProcessInfo_t* list) {
  if (!Is("long_entries")) return NVML_ERROR_FUNCTION_NOT_FOUND;
  const nvmlProcessDetail_v1_t entries[] = {{static_cast<unsigned>(getppid()), 100 * kMiB},
                                            {static_cast<unsigned>(getpid()), 200 * kMiB}};
  *count = std::size(entries);
  std::memcpy(list, entries, sizeof(entries));
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetConfComputeMemSizeInfo(nvmlDevice_t, nvmlConfComputeMemSizeInfo_t*) {
  return NVML_ERROR_NOT_SUPPORTED;
}

}  // extern "C"
