#pragma once

#include <pthread.h>

#include <cstdint>

#include "recorder/files.h"
#include "recorder/threads.h"

namespace vramshim::recorder {

inline constexpr size_t kMaxSealedFiles = 8;

// A process's sealed files, oldest first.
struct SealedFiles {
  struct Entry {
    uint64_t segment;  // The first, which names the file.
    uint64_t size;
    uint64_t serial;  // From 1. Tells a file from one of the same name that it replaced.
  };

  uint64_t TotalSize() const;
  void RemoveAt(size_t index);

  // Moves the blocks of all files into the first, one file at a time. Rings as it gets on.
  bool Join(const Path& folder, Bell& progress);

  Entry entries[kMaxSealedFiles] = {};
  size_t count = 0;
};

// What the sealer has written, for the mirror to copy.
class SharedSealedFiles {
 public:
  struct State {
    SealedFiles files;
    uint64_t segments = 0;  // How many they cover.
  };

  State Get() {
    pthread_mutex_lock(&mutex_);
    const State state = state_;
    pthread_mutex_unlock(&mutex_);
    return state;
  }

  void Set(const State& state) {
    pthread_mutex_lock(&mutex_);
    state_ = state;
    pthread_mutex_unlock(&mutex_);
  }

 private:
  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;  // Never taken by the job's threads.
  State state_;
};

}  // namespace vramshim::recorder
