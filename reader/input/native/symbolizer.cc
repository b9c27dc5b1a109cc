#include "reader/input/native/symbolizer.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "reader/input/native/elf_file.h"
#include "reader/input/native/file_search.h"
#include "reader/input/native/function_name.h"

namespace vramshim::native {
namespace {

std::vector<Location> LocationsIn(const ModuleFiles& files, uint64_t address) {
  if (!files.binary) return {};
  std::vector<Location> locations =
      (files.debug ? files.debug : files.binary)->LocationsAt(address);
  // The symbol table has the full name even where the debug information has only its last part.
  for (ElfFile* const file : {files.debug.get(), files.binary.get()}) {
    const char* const symbol = file != nullptr ? file->FunctionAt(address) : nullptr;
    if (symbol == nullptr) continue;
    if (locations.empty()) locations.emplace_back();
    locations.back().function = FunctionName(symbol);
    break;
  }
  return locations;
}

}  // namespace

struct Symbolizer::State {
  struct Module {
    ModuleFiles files;
    std::map<uint64_t, std::vector<Location>> known;
  };

  std::mutex mutex;
  bool is_disabled = false;
  std::vector<std::string> folders;
  std::map<std::pair<std::string, std::string>, Module> modules;
};

Symbolizer& Symbolizer::Shared() {
  static Symbolizer* const shared = new Symbolizer;
  return *shared;
}

Symbolizer::Symbolizer() : state_(std::make_unique<State>()) {}
Symbolizer::~Symbolizer() = default;

absl::Status Symbolizer::AddFolder(const std::string& folder) {
  if (access((folder + "/.").c_str(), X_OK) != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot look for symbols in ", folder, ": ", std::strerror(errno),
                     ". Name a folder that holds binaries or debug files."));
  }
  const std::lock_guard lock(state_->mutex);
  if (!absl::c_linear_search(state_->folders, folder)) state_->folders.push_back(folder);
  return absl::OkStatus();
}

void Symbolizer::Disable() {
  const std::lock_guard lock(state_->mutex);
  state_->is_disabled = true;
}

std::span<const Location> Symbolizer::Find(std::string_view path, std::string_view build_id,
                                           uint64_t address) {
  const std::lock_guard lock(state_->mutex);
  if (state_->is_disabled) return {};
  const std::pair<std::string, std::string> key(path, build_id);
  const auto [entry, is_new_module] = state_->modules.try_emplace(key);
  State::Module& module = entry->second;
  if (is_new_module) module.files = FindModuleFiles(key.first, key.second, state_->folders);
  const auto [known, is_new_address] = module.known.try_emplace(address);
  if (is_new_address) known->second = LocationsIn(module.files, address);
  return known->second;
}

}  // namespace vramshim::native
