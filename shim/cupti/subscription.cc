#include "shim/cupti/subscription.h"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <string_view>

#include "common/notice.h"
#include "common/settings.h"
#include "common/text.h"
#include "recorder/fact_names.h"
#include "recorder/writer.h"
#include "shim/cuda/devices.h"
#include "shim/cupti/callbacks.h"
#include "shim/system/loaded_object.h"
#include "shim/system/loader.h"
#include "shim/system/loader_locks.h"

namespace vramshim::shim::cupti {
namespace {

constinit std::atomic<const char*> layer_state = nullptr;
constinit const char* untraced = nullptr;  // One of the driver's functions that CUPTI lacks.

template <typename Function>
void Find(Function& function, void* library, const char* name) {
  function = reinterpret_cast<Function>(NextDlsym()(library, name));
}

Text SonameOf(int major) { return Join({"libcupti.so.", Decimal(major).view()}); }

// Such as 13. Zero if the driver does not say.
int DriverMajor() {
  int version = 0;
  return cuda::Ask("cuDriverGetVersion", &version) ? version / 1000 : 0;
}

// A process should not hold two, so the program's own comes before a search. Runs with the
// loader's locks.
void* OpenLibrary(int driver_major) {
  Text path(TextOf(setting::Named("VRAMSHIM_CUPTI_LIBRARY")));
  VisitLoadedObjects([&](const LoadedObject& object) {
    if (path.view().empty() && std::strstr(object.listed().path, "libcupti") != nullptr) {
      path.Append(object.listed().path);
    }
    return !path.view().empty();
  });
  if (!path.view().empty()) return dlopen(path.c_str(), RTLD_NOW);

  const std::string_view given = Variable("CUDA_HOME");
  const std::string_view toolkit = given.empty() ? "/usr/local/cuda" : given;
  constexpr int kOldestMajor = 12;
  for (int major = driver_major; major >= kOldestMajor; --major) {
    const Text name = SonameOf(major);
    if (void* const library = dlopen(name.c_str(), RTLD_NOW)) return library;
    for (const char* folder : {"/lib64/", "/extras/CUPTI/lib64/"}) {
      void* const library = dlopen(Join({toolkit, folder, name.view()}).c_str(), RTLD_NOW);
      if (library != nullptr) return library;
    }
  }
  return nullptr;
}

// Where it cannot use the driver, CUPTI 13 can crash in any call, cuptiGetVersion included. So its
// soname has to tell.
bool IsNewerThanDriver(const void* function) {
  constexpr int kLookAhead = 8;
  const int driver = DriverMajor();
  bool is_newer = false;
  VisitLoadedObjects([&](const LoadedObject& object) {
    if (!object.Contains(function)) return false;
    for (int major = driver + 1; major <= driver + kLookAhead; ++major) {
      is_newer |= object.IsNamed(SonameOf(major).c_str());
    }
    return true;
  });
  return is_newer;
}

const char* Refusal(CUptiResult result) {
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    return "Another tool, such as Nsight or torch.profiler, holds CUPTI's one subscription.";
  }
  static constinit char sentence[128];
  std::snprintf(
      sentence, sizeof sentence,
      "CUPTI refused with error %d. Set VRAMSHIM_CUPTI_LIBRARY to one that suits the driver.",
      result);
  return sentence;
}

// Returns the value of the layer's fact.
const char* TryToSubscribe() {
  const int driver_major = DriverMajor();
  if (driver_major == 0) return "The process has not loaded a CUDA driver.";
  void* library = nullptr;
  decltype(&cuptiSubscribe) subscribe = nullptr;
  decltype(&cuptiUnsubscribe) unsubscribe = nullptr;
  decltype(&cuptiEnableCallback) enable = nullptr;
  const auto load = [&] {
    library = OpenLibrary(driver_major);
    if (library == nullptr) return;
    Find(subscribe, library, "cuptiSubscribe");
    Find(unsubscribe, library, "cuptiUnsubscribe");
    Find(enable, library, "cuptiEnableCallback");
  };
  // This is a thread of the job's, so it gives up after a second.
  for (int tries = 0; !IfLoaderIsFree(load); ++tries) {
    if (tries == 1000) return "Another thread kept the dynamic loader busy.";
    usleep(1000);
  }
  if (library == nullptr) {
    return "libcupti could not be loaded. Set VRAMSHIM_CUPTI_LIBRARY to its path.";
  }
  if (subscribe == nullptr || unsubscribe == nullptr || enable == nullptr) {
    return "The libcupti that was found has no callbacks. Set VRAMSHIM_CUPTI_LIBRARY to another.";
  }
  if (IsNewerThanDriver(reinterpret_cast<void*>(subscribe))) {
    return "CUPTI is for a later CUDA than the driver. Set VRAMSHIM_CUPTI_LIBRARY to an older one.";
  }
  CUpti_SubscriberHandle subscriber = nullptr;
  CUptiResult result = subscribe(&subscriber, OnCallback, nullptr);
  if (result != CUPTI_SUCCESS) return Refusal(result);

  bool is_any_enabled = false;
  const char* missing = nullptr;
  for (const Traced& traced : TracedFunctions()) {
    result = enable(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, traced.id);
    is_any_enabled |= result == CUPTI_SUCCESS;
    if (result != CUPTI_SUCCESS && FindInLibrary("libcuda.so.1", traced.symbol) != nullptr) {
      missing = traced.symbol;
    }
  }
  if (!is_any_enabled) {
    unsubscribe(subscriber);
    return Refusal(result);
  }
  untraced = missing;
  return fact::kLayerOn.data();
}

}  // namespace

void Subscribe() {
  static constinit std::atomic<bool> has_tried = false;
  if (has_tried.exchange(true)) return;
  const int saved_errno = errno;
  const char* const state = TryToSubscribe();
  dlerror();
  // Without the preload there will be no recording to say so.
  if (state != fact::kLayerOn) Say(Join({"not recording through CUPTI: ", state}).view());
  layer_state.store(state);
  errno = saved_errno;
}

void DescribeSubscription() {
  const char* const state = layer_state.load();
  if (state == nullptr) return;
  recorder::WriteFact(fact::kLayer, "cupti", state);
  if (untraced == nullptr) return;
  const Text gap = Join({"CUPTI is older than the driver, and does not report ", untraced,
                         " and its like; only the preload's hooks see those."});
  recorder::WriteFact(fact::kGap, "cupti", gap.view());
}

}  // namespace vramshim::shim::cupti
