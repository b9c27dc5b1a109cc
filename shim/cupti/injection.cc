// The ways in which the CUPTI route is switched on.
#include <dlfcn.h>

#include <cerrno>
#include <cstdlib>

#include "common/settings.h"
#include "common/text.h"
#include "shim/cupti/subscription.h"
#include "shim/system/loader.h"
#include "shim/system/session.h"

namespace vramshim::shim::cupti {
namespace {

// The driver has not called us if another tool has its variable, or only the site's file asks.
void OnStart() {
  if (GetSettings().cupti) Subscribe();
  DescribeSubscription();
}

// A program that passes every hook starts no recording, so the driver has to call us.
void AskForInjection() {
  Dl_info self;
  // The C library's own: a shell defines another, which does not work this early.
  auto* const set = reinterpret_cast<decltype(&setenv)>(FindInLibrary("libc.so.6", "setenv"));
  if (set != nullptr && dladdr(reinterpret_cast<void*>(&OnStart), &self) != 0) {
    set("CUDA_INJECTION64_PATH", self.dli_fname, 1);
  }
}

[[gnu::constructor]] void OnLoad() {
  OnRecordingStart(OnStart);
  const int saved_errno = errno;
  if (IsOn(Variable("VRAMSHIM_CUPTI")) && Variable("CUDA_INJECTION64_PATH").empty() &&
      !Disabled()) {
    AskForInjection();
  }
  errno = saved_errno;
}

}  // namespace

// The driver loads the library in CUDA_INJECTION64_PATH as it starts, and calls this. One means
// success: the job goes on whatever happens here.
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  if (Disabled()) return 1;
  Subscribe();
  if (recorder::Active()) DescribeSubscription();
  return 1;
}

}  // namespace vramshim::shim::cupti
