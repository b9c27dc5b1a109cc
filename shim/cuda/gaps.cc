#include "shim/cuda/gaps.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdio>

#include "recorder/fact_names.h"
#include "recorder/hash.h"
#include "recorder/writer.h"

namespace vramshim::shim::cuda {
namespace {

struct Unwrapped {
  std::atomic<uint64_t> hash;  // Zero while the entry is free.
  std::atomic<bool> is_ready;
  char form[55];
};
constinit Unwrapped unwrapped[64] = {};

void WriteEntry(const Unwrapped& entry) {
  char sentence[192];
  std::snprintf(sentence, sizeof sentence,
                "The program looked up %s, a form that vramshim does not wrap; any calls through "
                "it are missing.",
                entry.form);
  recorder::WriteFact(fact::kGap, entry.form, sentence);
}

template <typename... Args>
void Note(uint64_t hash, const char* format, Args... args) {
  for (Unwrapped& entry : unwrapped) {
    uint64_t held = 0;
    if (entry.hash.compare_exchange_strong(held, hash)) {
      const int saved_errno = errno;
      std::snprintf(entry.form, sizeof entry.form, format, args...);
      entry.is_ready.store(true);
      if (recorder::Active()) WriteEntry(entry);
      errno = saved_errno;
      return;
    }
    if (held == hash) return;
  }
}

}  // namespace

void NoteUnwrappedSymbol(std::string_view symbol) {
  Note(HashText(symbol), "%.*s", static_cast<int>(symbol.size()), symbol.data());
}

void NoteUnwrappedVersion(std::string_view name, int version) {
  Note(HashMix(HashText(name), version), "%.*s@%d", static_cast<int>(name.size()), name.data(),
       version);
}

void WriteUnwrapped() {
  for (const Unwrapped& entry : unwrapped) {
    if (entry.is_ready.load()) WriteEntry(entry);
  }
}

void WriteGap(Gap gap) {
  static constexpr std::string_view kTexts[][2] = {
      {"runtime_only",
       "A CUDA runtime reaches the driver past the hooks; of its calls only cudaMalloc, cudaFree "
       "and their kin are recorded."},
      {"driver_table",
       "The host had no memory left to track driver allocations; some are missing or never shown "
       "as freed."},
      {"managed",
       "Managed memory is counted at its full size, though part of it may be in host memory."},
      {"arrays", "The size of CUDA arrays is estimated: the driver's padding is left out."},
      {"pool_size",
       "The driver did not say how much a pool or a graph holds; only the requests to a pool are "
       "counted."},
  };
  // By pid, because a forked child's recording needs them again.
  static constinit std::atomic<pid_t> written_in[std::size(kTexts)];
  const auto index = static_cast<size_t>(gap);
  const pid_t pid = getpid();
  if (written_in[index].exchange(pid) == pid) return;
  recorder::WriteFact(fact::kGap, kTexts[index][0], kTexts[index][1]);
}

}  // namespace vramshim::shim::cuda
