#include "recorder/identity.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "recorder/files.h"
#include "recorder/hash.h"
#include "recorder/made_up.h"
#include "recorder/presence.h"
#include "recorder/threads.h"
#include "recorder/writer.h"

namespace vramshim::recorder {
namespace {

// Covers the heartbeat's period, a network file system's caches and some skew between clocks.
constexpr uint64_t kHeartbeatTimeout = 90 * kSecond;

uint64_t BootId() {
  char text[64];
  const size_t size =
      File(Path("/proc/sys/kernel/random/boot_id"), O_RDONLY).ReadSome(text, sizeof(text), 0);
  return size == 0 ? 0 : HashText({text, size});
}

uint64_t PidNamespace() {
  struct stat status = {};
  return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

struct ProcessEntry {
  char state = 0;  // Zero if it could not be read.
  uint64_t start_ticks = 0;
};

ProcessEntry ReadProcessEntry(const char* path) {
  char text[1024] = {};
  File(Path(path), O_RDONLY).ReadSome(text, sizeof(text) - 1, 0);
  // The command's name, in brackets, may hold anything.
  const char* field = std::strrchr(text, ')');
  if (field == nullptr || field[1] == '\0') return {};
  const char state = field[2];
  constexpr int kStateField = 3;
  constexpr int kStartField = 22;
  for (int number = kStateField; number <= kStartField && field != nullptr; ++number) {
    field = std::strchr(field + 1, ' ');
  }
  return {state, field == nullptr ? 0 : std::strtoull(field, nullptr, 10)};
}

}  // namespace

format::FileHeader DescribeThisProcess() {
  format::FileHeader header = {
      .magic = format::kFileMagic,
      .version = format::kVersion,
      .pid = static_cast<uint32_t>(getpid()),
      .start_unix_ns = UnixTimeNs(),
      .start_time_ns = MadeUpTime() != 0 ? MadeUpTime() : internal::Now(),
      .boot_id = BootId(),
      .pid_namespace = PidNamespace(),
      .start_ticks = ReadProcessEntry("/proc/self/stat").start_ticks,
  };
  header.recording_id = HashMix(HashMix(HashMix(header.boot_id, header.pid), header.start_unix_ns),
                                header.pid_namespace);
  return header;
}

format::FileHeader HeaderForFile(format::FileHeader process, format::FileType type,
                                 uint64_t segment) {
  process.type = type;
  process.segment = segment;
  if (type != format::FileType::kLive) process.chunk_count = 0;
  process.checksum = format::HeaderChecksum(process);
  return process;
}

bool IsOfThisBoot(const format::FileHeader& header) {
  return header.boot_id != 0 && header.boot_id == BootId();
}

bool IsOnThisHost(const format::FileHeader& header) {
  return IsOfThisBoot(header) && header.start_ticks != 0 && header.pid_namespace == PidNamespace();
}

bool IsRunning(const format::FileHeader& header, uint64_t heartbeat_unix_ns, const Path& folder) {
  const auto shows_life = [&] {
    return heartbeat_unix_ns + kHeartbeatTimeout > UnixTimeNs() ||
           (IsOfThisBoot(header) && IsPresent(folder));
  };
  if (!IsOnThisHost(header)) return shows_life();
  char path[64];
  std::snprintf(path, sizeof(path), "/proc/%u/stat", header.pid);
  const ProcessEntry entry = ReadProcessEntry(path);
  if (entry.state != 0) {
    return entry.start_ticks == header.start_ticks && entry.state != 'Z' && entry.state != 'X';
  }
  // /proc may hide other users' processes. Signal 0 only asks whether there is one.
  const auto pid = static_cast<pid_t>(header.pid);
  return pid > 0 && kill(pid, 0) != 0 && errno == EPERM && shows_life();
}

}  // namespace vramshim::recorder
