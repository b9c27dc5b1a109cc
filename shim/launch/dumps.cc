#include "shim/launch/dumps.h"

#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <tuple>
#include <vector>

#include "recorder/files.h"
#include "recorder/identity.h"

namespace vramshim::launch {
namespace {

constexpr char kPattern[] = "vramshim-dump-[0-9]*T[0-9]*Z-????????.tar.gz";

struct Dump {
  std::string path;
  uint64_t size;
  std::tuple<time_t, long> written;
};

std::vector<Dump> NewestFirst(const std::string& folder) {
  std::vector<Dump> dumps;
  recorder::FolderReader reader{recorder::Path(folder)};
  for (recorder::FolderEntry entry{}; reader.Next(entry);) {
    const std::string name(entry.name);
    const std::string path = (folder + "/").append(name);
    struct stat status = {};
    if (entry.is_file && fnmatch(kPattern, name.c_str(), 0) == 0 &&
        stat(path.c_str(), &status) == 0) {
      dumps.push_back({path,
                       static_cast<uint64_t>(status.st_size),
                       {status.st_mtim.tv_sec, status.st_mtim.tv_nsec}});
    }
  }
  std::ranges::sort(dumps, std::ranges::greater(), &Dump::written);
  return dumps;
}

}  // namespace

std::string NewDumpPath(const DumpOptions& options) {
  const time_t now = time(nullptr);
  tm parts = {};
  char stamp[32];
  std::strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ", gmtime_r(&now, &parts));
  char name[80];
  std::snprintf(name, sizeof(name), "/vramshim-dump-%s-%08x.tar.gz", stamp,
                static_cast<uint32_t>(recorder::DescribeThisProcess().recording_id));
  return options.folder + name;
}

void TrimDumps(const DumpOptions& options, const std::string& just_written) {
  uint64_t count = 0;
  uint64_t bytes = 0;
  for (const Dump& dump : NewestFirst(options.folder)) {
    ++count;
    bytes += dump.size;
    const bool is_over = count > options.max_count || bytes > options.max_bytes;
    if (is_over && count > 1 && dump.path != just_written) unlink(dump.path.c_str());
  }
}

}  // namespace vramshim::launch
