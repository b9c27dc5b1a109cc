#include "launcher/dumps.h"

#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <tuple>

#include "recorder/files.h"
#include "recorder/hash.h"
#include "recorder/identity.h"
#include "recorder/threads.h"

namespace vramshim::launch {
namespace {

using recorder::kMillisecond;
using recorder::kSecond;
using recorder::Outcome;

// The start, four digits of the job's hash and eight that are the bundle's own, and the outcome.
constexpr char kDumpName[] = "vramshim-dump-%s.%03uZ-%04x%08x-%s.tar.gz";
constexpr size_t kIdDigits = 12;
constexpr size_t kJobDigits = 4;
constexpr char kStampFormat[] = "%Y%m%dT%H%M%S";
constexpr std::string_view kDumpPrefix = "vramshim-dump-";
// Of earlier releases, which say only that the command failed.
constexpr char kPlainPattern[] = "vramshim-dump-[0-9]*T[0-9]*Z-????????.tar.gz";

struct Dump {
  std::string name;
  uint64_t size = 0;
  std::string job;
  Outcome outcome = Outcome::kFailed;
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
  // The end of the bundle that shows its launch's first cause.
  uint64_t cause_end_ns = 0;
  bool is_cause = false;
};

bool ParseName(Dump& dump) {
  dump.start_ns = dump.end_ns;
  if (fnmatch(kPlainPattern, dump.name.c_str(), 0) == 0) return true;
  tm parts = {};
  const char* const rest =
      dump.name.starts_with(kDumpPrefix)
          ? strptime(dump.name.c_str() + kDumpPrefix.size(), kStampFormat, &parts)
          : nullptr;
  for (int number = 0; rest != nullptr && number <= static_cast<int>(Outcome::kOutOfMemory);
       ++number) {
    dump.outcome = static_cast<Outcome>(number);
    const std::string pattern = ".[0-9][0-9][0-9]Z-" + std::string(kIdDigits, '?') + "-" +
                                std::string(NameOf(dump.outcome)) + ".tar.gz";
    if (fnmatch(pattern.c_str(), rest, 0) != 0) continue;
    dump.start_ns = (timegm(&parts) * kSecond) + (std::stoul(rest + 1) * kMillisecond);
    dump.job.assign(rest + sizeof(".000Z"), kJobDigits);
    return true;
  }
  return false;
}

std::vector<Dump> ListDumps(const std::string& folder) {
  std::vector<Dump> dumps;
  recorder::FolderReader reader{recorder::Path(folder)};
  for (recorder::FolderEntry entry{}; reader.Next(entry);) {
    struct stat status = {};
    if (!entry.is_file || stat((recorder::Path(folder) / entry.name).c_str(), &status) != 0)
      continue;
    Dump dump = {.name = std::string(entry.name),
                 .size = static_cast<uint64_t>(status.st_size),
                 .end_ns = (status.st_mtim.tv_sec * kSecond) + status.st_mtim.tv_nsec};
    if (ParseName(dump)) dumps.push_back(std::move(dump));
  }
  return dumps;
}

bool AreOfOneLaunch(const Dump& a, const Dump& b) {
  // The start is rounded down to a millisecond.
  return !a.job.empty() && a.job == b.job && a.start_ns + kMillisecond < b.end_ns &&
         b.start_ns + kMillisecond < a.end_ns;
}

// In a launch, the first cause is the worst outcome, and of equals the earliest.
void FindCauses(std::vector<Dump>& dumps) {
  std::ranges::sort(dumps, [](const Dump& a, const Dump& b) {
    return std::tie(b.outcome, a.end_ns, a.name) < std::tie(a.outcome, b.end_ns, b.name);
  });
  for (auto dump = dumps.begin(); dump != dumps.end(); ++dump) {
    const auto cause = std::find_if(dumps.begin(), dump, [&](const Dump& other) {
      return other.is_cause && AreOfOneLaunch(other, *dump);
    });
    dump->is_cause = cause == dump;
    dump->cause_end_ns = cause->end_ns;
  }
}

void SortByWorth(std::vector<Dump>& dumps) {
  FindCauses(dumps);
  std::ranges::stable_sort(dumps, std::ranges::greater(), [](const Dump& dump) {
    return std::tuple(dump.is_cause && IsRealFailure(dump.outcome), dump.is_cause,
                      dump.cause_end_ns);
  });
  // However many other failures follow it, the newest OOM comes second.
  const auto oom = std::ranges::find(dumps, Outcome::kOutOfMemory, &Dump::outcome);
  if (oom != dumps.end() && oom != dumps.begin()) std::rotate(dumps.begin() + 1, oom, oom + 1);
}

}  // namespace

std::string NewDumpName(const DumpSubject& subject) {
  const auto start = static_cast<time_t>(subject.start_unix_ns / kSecond);
  tm parts = {};
  char stamp[32];
  std::strftime(stamp, sizeof(stamp), kStampFormat, gmtime_r(&start, &parts));
  char name[128];
  std::snprintf(name, sizeof(name), kDumpName, stamp,
                static_cast<uint32_t>(subject.start_unix_ns % kSecond / kMillisecond),
                static_cast<uint16_t>(HashText(subject.job)),
                static_cast<uint32_t>(recorder::DescribeThisProcess().recording_id),
                std::string(NameOf(subject.outcome)).c_str());
  return name;
}

bool PublishDump(const std::string& draft, const std::string& path, const DumpSubject& subject) {
  const timespec end = {static_cast<time_t>(subject.end_unix_ns / kSecond),
                        static_cast<long>(subject.end_unix_ns % kSecond)};
  const timespec times[] = {end, end};
  // Where that is refused, the time of writing is near enough.
  utimensat(AT_FDCWD, draft.c_str(), times, 0);
  return std::rename(draft.c_str(), path.c_str()) == 0;
}

std::vector<std::string> TrimDumps(const DumpOptions& options) {
  std::vector<Dump> dumps = ListDumps(options.folder);
  SortByWorth(dumps);
  std::vector<std::string> removed;
  uint64_t count = 0;
  uint64_t bytes = 0;
  for (const Dump& dump : dumps) {
    ++count;
    bytes += dump.size;
    const bool is_over = count > options.max_count || bytes > options.max_bytes;
    if (is_over && count > 1 && unlink((options.folder + "/" + dump.name).c_str()) == 0) {
      removed.push_back(dump.name);
    }
  }
  return removed;
}

}  // namespace vramshim::launch
