// The environment is read only by the thread that has just changed it. Polling it from a hook or
// from a thread of ours could meet a setenv that is freeing it.
#include "shim/system/late_rank.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>

#include "common/probe/lines.h"
#include "common/spare_stack.h"
#include "recorder/writer.h"
#include "shim/system/loader.h"
#include "shim/system/process_facts.h"

namespace vramshim::shim {
namespace {

constexpr std::string_view kRankVariables[] = {
    "RANK",        "LOCAL_RANK",  "WORLD_SIZE",    "LOCAL_WORLD_SIZE",    "NODE_RANK",
    "MASTER_ADDR", "MASTER_PORT", "VRAMSHIM_RANK", "VRAMSHIM_LOCAL_RANK", "VRAMSHIM_WORLD_SIZE"};

// Bounds the cost to a program that keeps setting them.
constexpr int kMostLooks = 32;
constinit std::atomic<int> looks_left = 0;

constinit std::atomic<void*> next_setenv = nullptr;
constinit std::atomic<void*> next_putenv = nullptr;

template <typename Function>
Function* Hidden(std::atomic<void*>& address, const char* name) {
  if (address.load(std::memory_order_relaxed) == nullptr) {
    address.store(NextDlsym()(RTLD_NEXT, name), std::memory_order_relaxed);
  }
  return reinterpret_cast<Function*>(address.load(std::memory_order_relaxed));
}

// Now, so that no later call needs the loader's lock.
[[gnu::constructor]] void FindHiddenFunctions() {
  const int saved_errno = errno;
  Hidden<void()>(next_setenv, "setenv");
  Hidden<void()>(next_putenv, "putenv");
  errno = saved_errno;
}

// `text` is the variable's name, or an assignment to it.
void NoteChange(const char* text) {
  if (looks_left.load(std::memory_order_relaxed) <= 0 || !recorder::Active()) return;
  std::string_view rest = text;
  if (std::ranges::count(kRankVariables, probe::TakeUntil(rest, '=')) == 0) return;
  looks_left.fetch_sub(1);
  const int saved_errno = errno;
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  OnSpareStack([] {
    if (const Job job = IdentifyJob(); job.rank) WriteJobFacts(job);
  });
  pthread_setcancelstate(cancel_state, nullptr);
  errno = saved_errno;
}

}  // namespace

void AwaitRank(const Job& job) { looks_left.store(job.rank ? 0 : kMostLooks); }

}  // namespace vramshim::shim

namespace shim = vramshim::shim;

extern "C" [[gnu::visibility("default")]] int setenv(const char* name, const char* value,
                                                     int replace) noexcept {
  const int result = shim::Hidden<int(const char*, const char*, int)>(shim::next_setenv, "setenv")(
      name, value, replace);
  if (result == 0) shim::NoteChange(name);
  return result;
}

extern "C" [[gnu::visibility("default")]] int putenv(char* assignment) noexcept {
  const int result = shim::Hidden<int(char*)>(shim::next_putenv, "putenv")(assignment);
  if (result == 0) shim::NoteChange(assignment);
  return result;
}
