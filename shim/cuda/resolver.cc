#include "shim/cuda/resolver.h"

#include "shim/cuda/gaps.h"
#include "shim/cuda/hook_table.h"
#include "shim/cuda/wrappers.h"

namespace vramshim::shim::cuda {
namespace {

// A newer driver may answer a newer version with a signature that we do not know. So `real` is
// wrapped only if the resolver gives the same function at the version of our row.
template <typename AskAgain>
void* WrapIfConfirmed(const char* name, void* real, int version, cuuint64_t flags, AskAgain ask) {
  const bool wants_per_thread = (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0;
  bool is_hooked = false;
  const Hook* best = nullptr;
  for (const Hook& hook : Hooks()) {
    if (hook.name != name) continue;
    is_hooked = true;
    if (hook.version > version) continue;
    // A function without a twin serves both kinds of caller.
    const bool is_exact = IsPerThread(hook.symbol) == wants_per_thread;
    if (is_exact || (wants_per_thread && (best == nullptr || !IsPerThread(best->symbol))))
      best = &hook;
  }
  if (!is_hooked || real == nullptr) return real;

  void* known = nullptr;
  if (best != nullptr &&
      (best->version == version || (ask(&known, best->version) == CUDA_SUCCESS && known == real))) {
    if (void* const wrapper = best->wrap(real)) return wrapper;
  }
  NoteUnwrappedVersion(name, version);
  return real;
}

template <typename... Status>
void Resolve(const Call& call, const char* name, void** out, int version, cuuint64_t flags) {
  if (!call.succeeded() || name == nullptr || out == nullptr) return;
  const auto real = reinterpret_cast<CUresult (*)(const char*, void**, int, cuuint64_t, Status...)>(
      call.function);
  *out = WrapIfConfirmed(name, *out, version, flags, [&](void** known, int known_version) {
    return real(name, known, known_version, flags, Status{}...);
  });
}

}  // namespace

void GetProcAddress(const Call& call, const char* name, void** out, int version, cuuint64_t flags) {
  Resolve<>(call, name, out, version, flags);
}

void GetProcAddressV2(const Call& call, const char* name, void** out, int version,
                      cuuint64_t flags) {
  Resolve<CUdriverProcAddressQueryResult*>(call, name, out, version, flags);
}

}  // namespace vramshim::shim::cuda
