#include "tests/fuzz/reading.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "reader/input/catalog.h"
#include "reader/model/replay.h"
#include "tests/fuzz/reporting.h"

namespace vramshim::fuzz {
namespace {

struct Scratch {
  Scratch() {
    const char* const parent = std::getenv("TMPDIR");
    folder = std::string(parent != nullptr ? parent : "/tmp") + "/vramshim-fuzz-XXXXXX";
    if (mkdtemp(folder.data()) == nullptr) std::abort();
  }
  ~Scratch() { rmdir(folder.c_str()); }

  std::string folder;
  std::vector<std::string> files;
} scratch;

void ReplayAll(const Catalog& catalog) {
  Symbols symbols;
  for (const Job& job : catalog.jobs) {
    for (const std::unique_ptr<Source>& source : job.processes) {
      const Reading reading = {*source, symbols};
      Replay(reading, [&](const Event& event, const Model&) {
        if (event.stack >= symbols.stack_count()) std::abort();
        return true;
      }).IgnoreError();
    }
    WriteReports(job, symbols);
  }
}

void Read(const std::vector<std::string>& paths, std::string_view columns) {
  if (scratch.files.empty()) return;
  if (const auto catalog = OpenCatalog(paths, {.columns = std::string(columns)}); catalog.ok()) {
    ReplayAll(*catalog);
  }
  for (const std::string& path : scratch.files) unlink(path.c_str());
  scratch.files.clear();
}

}  // namespace

void AddFile(std::string_view name, std::string_view bytes) {
  const std::string& path = scratch.files.emplace_back(scratch.folder + "/" + std::string(name));
  std::FILE* const file = std::fopen(path.c_str(), "wb");
  if (file == nullptr || std::fwrite(bytes.data(), 1, bytes.size(), file) != bytes.size()) {
    std::abort();
  }
  std::fclose(file);
}

void ReadFiles(std::string_view columns) { Read(scratch.files, columns); }

void ReadFolder() { Read({scratch.folder}, ""); }

}  // namespace vramshim::fuzz
