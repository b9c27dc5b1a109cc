#include "tests/recorder/recording_fixture.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <stdexcept>

#include "recorder/headers.h"
#include "recorder/spool.h"

namespace vramshim {
namespace {

namespace fs = std::filesystem;

const fs::path* warnings_path = nullptr;

fs::path MakeScratch() {
  std::string name = (fs::temp_directory_path() / "vramshim-test-XXXXXX").string();
  return mkdtemp(name.data());
}

template <typename T>
T* MapShared() {
  return static_cast<T*>(
      mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
}

}  // namespace

Contents::Contents(const fs::path& recording) {
  const std::string path = recording.string();
  const absl::StatusOr<Catalog> catalog = OpenCatalog({&path, 1});
  if (!catalog.ok()) throw std::runtime_error(std::string(catalog.status().message()));
  Source& source = *catalog->jobs.front().processes.front();
  const std::unique_ptr<EventStream> stream = source.Open(symbols);
  for (auto batch = stream->Next(); batch.ok() && !batch->empty(); batch = stream->Next()) {
    events.insert(events.end(), batch->begin(), batch->end());
  }
  info = source.info();
  damage = source.damage();
}

std::vector<Event> Contents::OfKind(format::Kind kind) const {
  std::vector<Event> found;
  std::ranges::copy_if(events, std::back_inserter(found),
                       [&](const Event& event) { return event.kind == kind; });
  return found;
}

RecordingFixture::RecordingFixture()
    : scratch(MakeScratch()),
      progress(MapShared<workload::Progress>()),
      faults(MapShared<Faults>()) {
  fs::create_directory(root);
}

RecordingFixture::~RecordingFixture() {
  munmap(progress, sizeof(workload::Progress));
  munmap(faults, sizeof(Faults));
  std::error_code ignored;
  fs::remove_all(scratch, ignored);
}

pid_t RecordingFixture::Spawn(const std::function<void()>& body) {
  const pid_t child = fork();
  if (child != 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (const int fatal : {SIGSEGV, SIGBUS, SIGABRT}) std::signal(fatal, SIG_DFL);
  const fs::path warnings = scratch / "warnings";
  warnings_path = &warnings;
  options.warn = [](const char* text) {
    std::ofstream(*warnings_path, std::ios::app) << text << '\n';
  };
  alarm(900);  // A job that hangs fails its test.
  InjectFaults(*faults, faulty_folder);
  before_start();
  recorder::Start(options);
  body();
  recorder::Finish(0);
  _exit(0);
}

int RecordingFixture::Wait(pid_t child) {
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

void RecordingFixture::PerformUpTo(uint64_t end) const {
  for (auto& done = progress->threads[0].returned; done < end; ++done) workload::Perform(0, done);
}

std::vector<fs::path> RecordingFixture::Files() const {
  std::vector<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator(root)) {
    if (entry.path().extension() == format::kSealedSuffix) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

fs::path RecordingFixture::Spool() const {
  format::FileHeader header = {};
  for (const fs::path& path : Files()) {
    const recorder::File file(recorder::Path(path.string()), O_RDONLY);
    if (recorder::ReadFileHeader(file, header) == recorder::HeaderState::kGood) break;
  }
  return recorder::SpoolIn(recorder::SharedMemorySpools(geteuid()), header).view();
}

std::vector<std::string> RecordingFixture::Warnings() const {
  std::ifstream file(scratch / "warnings");
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

}  // namespace vramshim
