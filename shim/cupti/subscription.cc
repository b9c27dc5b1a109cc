#include "shim/cupti/subscription.h"

#include <dlfcn.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <string_view>

#include "recorder/fact_names.h"
#include "recorder/writer.h"
#include "shim/cupti/callbacks.h"
#include "shim/system/loaded_object.h"
#include "shim/system/loader.h"
#include "shim/system/notice.h"
#include "shim/system/settings.h"
#include "shim/system/text.h"

namespace vramshim::shim::cupti {
namespace {

constinit std::atomic<const char*> layer_state = nullptr;
constinit const char* untraced = nullptr;  // One of the driver's functions that CUPTI lacks.

template <typename Function>
Function Find(void* library, const char* name) {
  return reinterpret_cast<Function>(NextDlsym()(library, name));
}

// A process must not hold two, so the program's own comes first.
void* OpenLibrary() {
  Text path;
  VisitLoadedObjects([&](const LoadedObject& object) {
    const bool is_cupti =
        std::string_view(object.path()).find("libcupti") != std::string_view::npos;
    if (is_cupti) path.Append(object.path());
    return is_cupti;
  });
  if (path.view().empty()) path.Append(TextOf(setting::Named("VRAMSHIM_CUPTI_LIBRARY")));
  if (!path.view().empty()) return dlopen(path.c_str(), RTLD_NOW);

  int driver = 0;
  if (auto* const ask = FindInLibrary("libcuda.so.1", "cuDriverGetVersion")) {
    reinterpret_cast<decltype(&cuDriverGetVersion)>(ask)(&driver);
  }
  const std::string_view given = Variable("CUDA_HOME");
  const std::string_view toolkit = given.empty() ? "/usr/local/cuda" : given;
  constexpr int kOldestMajor = 12;
  for (int major = driver / 1000; major >= kOldestMajor; --major) {
    const Text name = Join({"libcupti.so.", Decimal(major).view()});
    if (void* const library = dlopen(name.c_str(), RTLD_NOW)) return library;
    for (const char* folder : {"/lib64/", "/extras/CUPTI/lib64/"}) {
      void* const library = dlopen(Join({toolkit, folder, name.view()}).c_str(), RTLD_NOW);
      if (library != nullptr) return library;
    }
  }
  return nullptr;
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
  void* const library = OpenLibrary();
  if (library == nullptr) {
    return "libcupti could not be loaded. Set VRAMSHIM_CUPTI_LIBRARY to its path.";
  }
  const auto subscribe = Find<decltype(&cuptiSubscribe)>(library, "cuptiSubscribe");
  const auto unsubscribe = Find<decltype(&cuptiUnsubscribe)>(library, "cuptiUnsubscribe");
  const auto enable = Find<decltype(&cuptiEnableCallback)>(library, "cuptiEnableCallback");
  if (subscribe == nullptr || unsubscribe == nullptr || enable == nullptr) {
    return "The libcupti that was found has no callbacks. Set VRAMSHIM_CUPTI_LIBRARY to another.";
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
