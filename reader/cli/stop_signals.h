// The signals with which a user or a scheduler stops a verb.
#pragma once

#include <csignal>
#include <initializer_list>

namespace vramshim {

// Without those that nohup or a shell has switched off.
inline sigset_t StopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) {
      sigaddset(&signals, signal);
    }
  }
  return signals;
}

}  // namespace vramshim
