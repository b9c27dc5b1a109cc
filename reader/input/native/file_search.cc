#include "reader/input/native/file_search.h"

#include <filesystem>
#include <optional>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "recorder/file_stamp.h"

namespace vramshim::native {
namespace {

using Paths = std::vector<std::string>;

constexpr const char* kSystemFolder = "/usr/lib/debug";

Paths PlacesByNameOrId(const std::filesystem::path& path, const std::string& build_id,
                       const Paths& folders) {
  Paths places = {path};
  for (const std::string& folder : folders) {
    Paths stems = {absl::StrCat(folder, "/", path.filename().native()),
                   absl::StrCat(folder, path.native())};
    if (build_id.size() > 2 && !build_id.starts_with(format::kStampPrefix)) {
      stems.push_back(
          absl::StrCat(folder, "/.build-id/", build_id.substr(0, 2), "/", build_id.substr(2)));
    }
    for (const std::string& stem : stems) places.insert(places.end(), {stem, stem + ".debug"});
  }
  return places;
}

std::unique_ptr<ElfFile> FollowDebugLink(const ElfFile& binary, const std::string& place,
                                         const std::string& build_id, const Paths& folders) {
  const std::optional<ElfFile::DebugLink> link = binary.FindDebugLink();
  if (!link) return nullptr;
  std::error_code ignored;
  const std::string home = std::filesystem::canonical(place, ignored).parent_path();
  Paths homes = {home, home + "/.debug"};
  for (const std::string& folder : folders) homes.insert(homes.end(), {folder, folder + home});
  for (const std::string& folder : homes) {
    auto file = ElfFile::Open(absl::StrCat(folder, "/", link->name));
    if (!file || !file->HasDebugInfo()) continue;
    const bool matches = build_id.starts_with(format::kStampPrefix)
                             ? file->Checksum() == link->checksum
                             : file->Identity() == build_id;
    if (matches) return file;
  }
  return nullptr;
}

}  // namespace

ModuleFiles FindModuleFiles(const std::string& path, const std::string& build_id, Paths folders) {
  ModuleFiles found;
  if (build_id.empty()) return found;
  folders.emplace_back(kSystemFolder);
  for (const std::string& place : PlacesByNameOrId(path, build_id, folders)) {
    auto file = ElfFile::Open(place);
    if (!file || file->Identity() != build_id) continue;
    if (file->HasDebugInfo()) {
      (found.binary ? found.debug : found.binary) = std::move(file);
      break;
    }
    found.debug = FollowDebugLink(*file, place, build_id, folders);
    // A later one is a copy that the user pointed to, so less likely to be stripped.
    found.binary = std::move(file);
    if (found.debug) break;
  }
  return found;
}

}  // namespace vramshim::native
