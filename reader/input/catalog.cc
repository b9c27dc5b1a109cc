#include "reader/input/catalog.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "reader/input/vseg/recording.h"
#include "recorder/format.h"

namespace vramshim {
namespace {

namespace fs = std::filesystem;

// Enough for the folder where a job started, and one more.
constexpr int kMaxDepth = 4;

class Finder {
 public:
  absl::Status Add(const fs::path& path) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (status.type() == fs::file_type::not_found) {
      return absl::NotFoundError(absl::StrCat(
          path.string(),
          " does not exist. Give the folder that VRAMSHIM_DIR named; by default that is "
          "vramshim-out, where the job started. A job that never used the GPU leaves none."));
    }
    if (!error && fs::is_directory(status)) {
      const fs::directory_iterator probe(path, error);
      if (!error) return AddFolder(path);
    }
    if (error) {
      return absl::PermissionDeniedError(absl::StrCat(path.string(),
                                                      " cannot be read: ", error.message(),
                                                      ". Recordings are for their owner alone."));
    }
    if (!fs::is_regular_file(status)) {
      return absl::InvalidArgumentError(
          absl::StrCat(path.string(), " is neither a file nor a folder. Save it to a file first."));
    }
    AddFile(path);
    return absl::OkStatus();
  }

  absl::StatusOr<Catalog> Open() {
    Catalog catalog;
    std::vector<std::unique_ptr<Source>> sources;
    for (auto& [folder, files] : files_) {
      std::ranges::sort(files);
      absl::Status status = vseg::OpenRecordings(files, sources, catalog.unreadable);
      if (!status.ok()) return status;
    }
    if (sources.empty()) {
      if (catalog.unreadable.empty())
        return absl::NotFoundError("The recordings were just removed.");
      const Damage& first = catalog.unreadable.front();
      return absl::InvalidArgumentError(absl::StrCat(first.path, " ", first.description));
    }
    catalog.jobs = GroupIntoJobs(std::move(sources));
    return catalog;
  }

 private:
  absl::Status AddFolder(const fs::path& folder) {
    bool has_entries = false;
    if (Search(folder, 0, has_entries) != 0) return absl::OkStatus();
    if (!denied_.empty()) {
      return absl::PermissionDeniedError(
          absl::StrCat(denied_, " cannot be read. Recordings are for their owner alone."));
    }
    return absl::NotFoundError(absl::StrCat(
        folder.string(), has_entries ? " holds no recording (no *.vseg file)." : " is empty.",
        " A job is recorded once it uses the GPU under LD_PRELOAD=libvramshim.so."));
  }

  size_t Search(const fs::path& folder, int depth, bool& has_entries) {
    size_t found = 0;
    std::error_code error;
    fs::directory_iterator entries(folder, error);
    if (error == std::errc::permission_denied) denied_ = folder.string();
    for (; !error && entries != fs::directory_iterator(); entries.increment(error)) {
      has_entries = true;
      std::error_code ignored;
      if (entries->is_directory(ignored)) {
        if (depth < kMaxDepth) found += Search(entries->path(), depth + 1, has_entries);
      } else if (entries->path().extension() == format::kSealedSuffix &&
                 entries->is_regular_file(ignored)) {
        AddFile(entries->path());
        ++found;
      }
    }
    return found;
  }

  void AddFile(const fs::path& path) {
    std::error_code error;
    const fs::path folder = fs::canonical(fs::absolute(path).parent_path(), error);
    if (seen_.insert(folder / path.filename()).second) files_[folder].push_back(path);
  }

  static std::vector<Job> GroupIntoJobs(std::vector<std::unique_ptr<Source>> sources) {
    std::ranges::stable_sort(sources, std::ranges::greater(), [](const auto& source) {
      return source->info().start_unix_ns.value_or(0);
    });
    std::vector<Job> jobs;
    std::map<std::string, size_t> numbers;
    for (std::unique_ptr<Source>& source : sources) {
      const auto [entry, added] = numbers.try_emplace(source->info().job, jobs.size());
      if (added) jobs.push_back({entry->first, {}});
      jobs[entry->second].processes.push_back(std::move(source));
    }
    for (Job& job : jobs) {
      std::ranges::stable_sort(job.processes, {}, [](const auto& source) {
        const ProcessInfo& info = source->info();
        return std::tuple(!info.rank, info.rank, info.start_unix_ns);
      });
    }
    return jobs;
  }

  std::map<fs::path, std::vector<fs::path>> files_;  // By folder.
  std::set<fs::path> seen_;
  std::string denied_;
};

}  // namespace

absl::StatusOr<Catalog> OpenCatalog(std::span<const std::string> paths) {
  Finder finder;
  for (const std::string& path : paths) {
    absl::Status status = finder.Add(path);
    if (!status.ok()) return status;
  }
  return finder.Open();
}

}  // namespace vramshim
