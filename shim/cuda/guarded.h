// State that the hooks of all threads share, behind a lock that survives fork.
#pragma once

#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <ctime>
#include <new>

namespace vramshim::shim::cuda {

// While it is held, only write records: that keeps their order the order of the changes. Never
// call CUDA, the loader or the framework.
//
// The lock holds its owner's pid. A forked child takes it over from a thread that it did not
// inherit, and starts with an empty state, as it inherits no device memory either.
template <typename State>
class Guarded {
 public:
  class Access {
   public:
    explicit Access(Guarded& guarded) : guarded_(guarded) { guarded_.Acquire(); }
    Access(const Access&) = delete;
    Access& operator=(const Access&) = delete;
    ~Access() { guarded_.holder_.store(0, std::memory_order_release); }

    State* operator->() const { return std::launder(reinterpret_cast<State*>(guarded_.state_)); }

   private:
    Guarded& guarded_;
  };

  // `Lock()->Method()` holds the lock for that one statement.
  Access Lock() { return Access(*this); }

 private:
  void Acquire() {
    constexpr timespec kPause{.tv_nsec = 10'000};
    const pid_t pid = getpid();
    while (holder_.exchange(pid, std::memory_order_acquire) == pid) nanosleep(&kPause, nullptr);
    if (state_pid_ != pid) new (state_) State();
    state_pid_ = pid;
  }

  std::atomic<pid_t> holder_ = 0;
  pid_t state_pid_ = 0;
  alignas(State) std::byte state_[sizeof(State)] = {};  // Never destroyed: frees come during exit.
};

}  // namespace vramshim::shim::cuda
